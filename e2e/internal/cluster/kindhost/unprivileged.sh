#!/bin/sh
# A shim for docker where the engine lacks a capability and so fails every --privileged, which kind always passes.
# For our containers it asks for the capabilities that the engine has, and no more. All else passes through.
docker=@DOCKER@
drops=@DROPS@

case " $* " in
*" plumbline-"*"-control-plane "*) ;;
*) exec "$docker" "$@" ;;
esac
case " $* " in
*" --privileged "*) ;;
*) exec "$docker" "$@" ;;
esac

verb=$1
for argument; do
  shift
  image=$argument
  if [ "$argument" != --privileged ]; then
    set -- "$@" "$argument"
  fi
done
if [ "$verb" != run ]; then
  exec "$docker" "$@"
fi

# Only a privileged container gets its own cgroups writable. Lowering an OOM score takes CAP_SYS_RESOURCE.
prelude='for cgroups in /sys/fs/cgroup $(findmnt -lno target -t cgroup,cgroup2); do mount -o remount,bind,rw "$cgroups"; done
sed -i "s/restrict_oom_score_adj = false/restrict_oom_score_adj = true/" /etc/containerd/config.toml
exec "$@"'
entrypoint=$("$docker" image inspect --format '{{join .Config.Entrypoint " "}}' "$image") || exit
shift
set -f
exec "$docker" run --cap-add=ALL $drops --security-opt=systempaths=unconfined --device=/dev/kmsg --entrypoint=/bin/sh "$@" -ec "$prelude" sh $entrypoint
