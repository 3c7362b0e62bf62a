package kube

// AuditLogMaxSize is a size in megabytes that no audit log reaches, since rotation would take the file away from the recorder.
// It is not 0, which up to Kubernetes 1.35 stands for 100.
const AuditLogMaxSize = "1000000"
