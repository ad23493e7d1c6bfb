//go:build external && linux

package deploy_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcpedge/discovery/consul/consultest"
)

func background(t *testing.T, program string, args ...string) {
	log, err := os.Create(filepath.Join(t.TempDir(), program+".log"))
	must(t, err)
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdout, command.Stderr = log, log
	must(t, command.Start())
	t.Cleanup(func() {
		_ = command.Wait() // The end of the test has killed it.
		log.Close()
		if t.Failed() {
			output, _ := os.ReadFile(log.Name())
			t.Logf("%s ended with:\n%s", program, output[max(0, len(output)-2000):])
		}
	})
}

// startAPIServer runs a control plane without nodes, and returns kubectl's flags for it.
func startAPIServer(t *testing.T) []string {
	dir, token := t.TempDir(), rand.Text()
	ports, err := consultest.FreePorts(3)
	must(t, err)
	etcd, peer := fmt.Sprint("http://127.0.0.1:", ports[0]), fmt.Sprint("http://127.0.0.1:", ports[1])
	background(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	keyFile := write(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	background(t, "kube-apiserver", "--etcd-servers", etcd, "--cert-dir", dir,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", fmt.Sprint(ports[2]),
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.96.0.0/24",
		"--token-auth-file", write(t, dir, "tokens", token+",test,test,system:masters\n"),
		"--service-account-issuer", "test", "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile)

	flags := []string{
		"--kubeconfig", os.DevNull, "--cache-dir", filepath.Join(dir, "cache"), "--token", token,
		"--server", fmt.Sprint("https://127.0.0.1:", ports[2]), "--certificate-authority", filepath.Join(dir, "apiserver.crt"),
	}
	eventually(t, func() error {
		return exec.Command("kubectl", slices.Concat(flags, []string{"get", "--raw", "/readyz"})...).Run()
	})
	return flags
}

func TestAPIServerAcceptsTheManifestsAsRestricted(t *testing.T) {
	flags := startAPIServer(t)
	kubectl := func(args ...string) string {
		t.Helper()
		return run(t, "kubectl", slices.Concat(flags, []string{"--namespace", "tools", "--warnings-as-errors"}, args)...)
	}
	kubectl("create", "namespace", "tools")
	kubectl("label", "namespace", "tools", "pod-security.kubernetes.io/warn=restricted")
	kubectl("apply", "--server-side", "--validate=strict", "--kustomize", "kubernetes")

	field := func(kind, path string) string {
		return kubectl("get", kind, "mcpedge", "--output", "jsonpath={"+path+"}")
	}
	labels := field("deployment", ".spec.template.metadata.labels")
	for kind, path := range map[string]string{"service": ".spec.selector", "poddisruptionbudget": ".spec.selector.matchLabels"} {
		if selector := field(kind, path); selector != labels {
			t.Errorf("the %s selects %s, but the pods have %s", kind, selector, labels)
		}
	}
	if target := field("horizontalpodautoscaler", ".spec.scaleTargetRef.name"); target != "mcpedge" {
		t.Errorf("the autoscaler scales %q", target)
	}
	if config := field("configmap", `.data.config\.yaml`); !strings.Contains(config, "drain:") {
		t.Errorf("the ConfigMap holds %q", config)
	}
}
