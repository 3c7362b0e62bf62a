# shellcheck shell=bash
# For the scripts that use a kind cluster as someone else's. They set $plumbline.
name=hack-$$
trap '"$plumbline" down "$name"' EXIT

up() {
	local exports
	exports=$("$plumbline" up --cluster kind --node-image build --name "$name" "$@")
	eval "$exports"
	node=$(docker ps --format "{{.Names}}" --filter "name=-$name-.*-control-plane$")
}
kubectl() { docker exec --interactive "$node" kubectl --kubeconfig=/etc/kubernetes/admin.conf "$@"; }
load() { docker exec --interactive "$node" ctr --namespace=k8s.io images import -; }

# load_program builds a Go program from its module, and gives the node an image with it as /PROGRAM.
load_program() {
	local module=$1 package=$2 program=$3 image=$4 bin
	bin=$(realpath "$(dirname "$plumbline")")
	if [[ ! -x $bin/$program ]]; then
		(cd / && go mod download "$module")
		CGO_ENABLED=0 go build -C "$(go env GOMODCACHE)/$module" -o "$bin/$program" "$package"
	fi
	tar --create --directory "$bin" "$program" | docker import --change "ENTRYPOINT [\"/$program\"]" - "$image-$$"
	docker save "$image-$$" | load
	docker rmi "$image-$$"
	docker exec "$node" ctr --namespace=k8s.io images tag "$image-$$" "$image"
}
