package inject

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/manifests"
)

// ports are the proxy's.
type ports struct{ listen, metrics, health core.ContainerPort }

// The ports that the proxy has where they are free.
const (
	usualListenPort  = 8444
	usualMetricsPort = 9464
	usualHealthPort  = 9465
	lastPort         = 65535
)

var digits = regexp.MustCompile(`\d+`)

// choosePorts returns ports that the pod does not use. The proxy's own has the name of the webhook's.
func (in *injection) choosePorts(policies []policy) (ports, error) {
	// Any number counts, since a pod also names ports in its arguments, variables and annotations.
	template, _ := json.Marshal(in.spec.Template) // It has come from JSON.
	taken := map[string]bool{}
	for _, number := range digits.FindAllString(string(template), -1) {
		taken[number] = true
	}
	for _, service := range in.servicesOfPod() {
		for _, p := range service.Get("spec", "ports").Items() {
			taken[cmp.Or(p.Get("targetPort").Text(), p.Get("port").Text())] = true
		}
	}
	take := func(name string, number int32, unfit func(int32) bool) core.ContainerPort {
		for number <= lastPort && (taken[strconv.Itoa(int(number))] || unfit != nil && unfit(number)) {
			number++
		}
		taken[strconv.Itoa(int(number))] = true
		return core.ContainerPort{Name: name, ContainerPort: number}
	}
	name := cmp.Or(in.port.Name, in.freePortName("otel-proxy"))
	p := ports{
		listen:  take(name, usualListenPort, func(number int32) bool { return in.admitsStrangers(policies, number) }),
		metrics: take(in.freePortName("otel-metrics"), usualMetricsPort, nil),
		health:  take(in.freePortName("otel-health"), usualHealthPort, nil),
	}
	if p.listen.ContainerPort > lastPort {
		return p, fmt.Errorf("a NetworkPolicy opens every port from %d up to callers that may not reach the webhook: narrow its range", usualListenPort)
	}
	return p, nil
}

func (in *injection) freePortName(name string) string {
	var taken []string
	for _, c := range slices.Concat(in.pod.Containers, in.pod.InitContainers) {
		for _, p := range c.Ports {
			taken = append(taken, p.Name)
		}
	}
	return freeName(name, taken)
}

func freeName(name string, taken []string) string {
	free := name
	for n := 2; slices.Contains(taken, free); n++ {
		free = name + strconv.Itoa(n)
	}
	return free
}

// giveUpPortName takes the port's name from the webhook's container. The port gets another,
// since an apply removes a field only if the same tool has set it.
func (in *injection) giveUpPortName() {
	name, container := in.port.Name, in.containerNode(in.container)
	if name == "" {
		in.warn("the webhook's port has no name, so old pods leave %s as soon as it is applied. On a running webhook, "+
			"apply all but the Service, wait for the rollout, then apply the Service. To undo, restore the Service first", in.service)
		return
	}
	renamed := in.freePortName("otel-upstream")
	container.Get("ports").Items()[slices.Index(in.container.Ports, in.port)].Set("name", renamed)
	in.changed(in.workload, "moved the port name %s to the proxy; port %d is now called %s", name, in.port.ContainerPort, renamed)

	// The kubelet looks for a probe's or a hook's port only in its own container.
	for _, path := range [][]string{{"startupProbe"}, {"livenessProbe"}, {"readinessProbe"}, {"lifecycle", "postStart"}, {"lifecycle", "preStop"}} {
		for _, kind := range []string{"httpGet", "tcpSocket"} {
			if action := container.Get(path...).Get(kind); action.Get("port").Text() == name {
				action.Set("port", in.port.ContainerPort)
			}
		}
	}
	for _, service := range in.servicesOfPod() {
		for _, p := range service.Get("spec", "ports").Items() {
			if p != in.servicePort && p.Get("targetPort").Text() == name {
				in.warn("port %s of %s also targets %s, so its callers go through the proxy too", p.Get("port").Text(), service, name)
			}
		}
	}
}

// moveService has the Service target the port by its name, which each pod resolves for itself.
func (in *injection) moveService(listen core.ContainerPort) {
	if in.targetPort != intstr.FromString(listen.Name) {
		in.servicePort.Set("targetPort", listen.Name)
		in.changed(in.service, "the target port %s is now %s", &in.targetPort, listen.Name)
	}
}

// servicesOfPod returns every Service that selects the webhook's pods.
func (in *injection) servicesOfPod() []*manifests.Object {
	return slices.DeleteFunc(objects(in.stream, in.namespace, "Service"), func(o *manifests.Object) bool {
		var selector labels.Set
		err := o.Get("spec", "selector").Decode(&selector)
		return err != nil || !selects(selector, in.workload)
	})
}
