- id: plumbline-check
  name: plumbline check
  description: Check Karpenter's manifests, with the plumbline on the PATH.
  entry: plumbline check -f .
  language: system
  files: (\.(ya?ml|json|tpl)|Kustomization)$
  pass_filenames: false
- id: plumbline-check-go
  name: plumbline check
  description: Check Karpenter's manifests, with a plumbline that is compiled once.
  entry: plumbline check -f .
  language: golang
  files: (\.(ya?ml|json|tpl)|Kustomization)$
  pass_filenames: false
