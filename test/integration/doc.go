// Package integration tests the library against the real thing.
//
// Without build tags the tests need only Go: they run the API server's webhook
// plugins and controller-runtime in process, and check the manual. With the tag
// e2e they start kube-apiserver, etcd, the Collector and Prometheus: see `make e2e`.
package integration
