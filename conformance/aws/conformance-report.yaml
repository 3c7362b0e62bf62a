apiVersion: plumbline.test/v1
kind: ConformanceReport
date: 2027-01-03T03:41:53Z
implementation:
  project: github.com/aws/karpenter-provider-aws
  version: v1.15.0
simulated: true
reproduce: plumbline run --profile=all --karpenter=v1.15.0 --kubernetes=v1.37.2 --provider=aws
plumbline: v0.0.0-20270103033357-f8eef8ed7571
core: v1.15.0
kubernetes: v1.37.2
cluster: local
clock: virtual
profiles:
  - name: core
    result: passed
    passed: 43
  - name: class-drift
    result: passed
    passed: 1
  - name: gpus
    result: passed
    passed: 2
  - name: repair
    result: passed
    passed: 1
  - name: reservations
    result: passed
    passed: 3
  - name: spot
    result: passed
    passed: 2
  - name: static-pools
    result: passed
    passed: 3
  - name: zones
    result: passed
    passed: 7
