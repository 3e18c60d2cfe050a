//go:build e2e

package integration

import (
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// addPodWithLog adds a running pod whose container "webhook" has p's output as its log. The
// node's kubelet is a stand-in that serves only that.
func (c *cluster) addPodWithLog(t *testing.T, p *process) {
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/webhook") {
			return
		}
		// Lines after the events, which a default --tail would leave alone.
		lines := slices.Collect(bytes.Lines(append(p.output(), strings.Repeat("a line of the program's own\n", 20)...)))
		if tail, err := strconv.Atoi(r.URL.Query().Get("tailLines")); err == nil {
			lines = lines[max(len(lines)-tail, 0):]
		}
		_, _ = w.Write(bytes.Join(lines, nil))
	}))
	t.Cleanup(kubelet.Close)
	_, err := c.client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)}},
	}}, metav1.CreateOptions{})
	must(t, err)
	pod := newPod("webhook", "app:1")
	pod.Labels, pod.Spec.NodeName = map[string]string{"app": "webhook"}, "node"
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "webhook", Image: "app:1"})
	_, err = c.client.CoreV1().Pods(metav1.NamespaceDefault).Create(t.Context(), pod, metav1.CreateOptions{})
	must(t, err)
}

// checkRunbookCommands runs each shell command of the runbook, and compares the objects that it lists.
func checkRunbookCommands(t *testing.T, c *cluster, p *process, want ...string) {
	c.addPodWithLog(t, p)
	var got []string
	for _, s := range snippets(t, "sh") {
		if s.page != "docs/runbook.md" {
			continue
		}
		cmd := exec.Command("bash", "-o", "pipefail", "-ec", strings.NewReplacer("NAMESPACE", "default", "SELECTOR", "app=webhook", "CONTAINER", "webhook").Replace(s.code))
		cmd.Env = []string{"PATH=" + os.Getenv("KUBEBUILDER_ASSETS") + ":" + os.Getenv("PATH"), "KUBECONFIG=" + c.kubeconfig, "HOME=" + t.TempDir()}
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s%v\n%s", s.code, err, output)
		}
		var objects []string
		for line := range bytes.Lines(output) {
			var event struct {
				Name string `json:"admission.object.name"`
			}
			must(t, json.Unmarshal(line, &event))
			objects = append(objects, event.Name)
		}
		got = append(got, strings.Join(objects, " "))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the commands list %q, want %q", got, want)
	}
}
