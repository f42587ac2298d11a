// Package deploy checks the ways to install sessionizer: the Dockerfile, the Compose
// file, the Helm chart, a release archive and go install. It needs no Docker engine
// and no cluster: it runs what they would run, as processes on loopback.
//
// It is a module of its own, to keep Kubernetes' types out of the product's.
// "make test-deploy" provides its tools and servers. No test is skipped for want of them.
package deploy
