# For --cloud, with aws-class.yaml for --node-class.
implementation:
  organization: aws
  project: karpenter-provider-aws
  url: https://github.com/aws/karpenter-provider-aws
  version: v1.15.0
core: v1.15.0
simulated: true
instanceTypes:
  small: {name: m5.large, cpus: 2}
  large: {name: m5.2xlarge, cpus: 8}
  gpu: {name: g4dn.8xlarge, cpus: 32, gpus: 1}
zones: [us-east-1a, us-east-1b, us-east-1c]
capacityTypes: [on-demand, spot]
drift:
  spec: {tags: {revision: "2"}}
fault: {type: AcceleratedHardwareReady, status: "False", reason: NvidiaXID79Error, after: 10m}
