package deploy

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	monitoring "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// release is what the chart renders. An object that is left out is nil.
type release struct {
	namespace string
	objects   []meta.Object

	set        *apps.StatefulSet
	command    *core.Pod
	service    *core.Service
	account    *core.ServiceAccount
	configMaps map[string]*core.ConfigMap
	budget     *policy.PodDisruptionBudget
	monitor    *monitoring.ServiceMonitor
	rule       *monitoring.PrometheusRule
	scaled     *scaledObject
	login      *triggerAuthentication
}

func (r *release) container() *core.Container { return &r.set.Spec.Template.Spec.Containers[0] }

// least and most return the values that turn on the fewest and the most features.
func least(t *testing.T) string { return read(t, "test/deploy/testdata/least.yaml") }
func most(t *testing.T) string  { return read(t, "test/deploy/testdata/most.yaml") }

// helm runs a command with values, each a YAML text. Later values override earlier ones.
func helm(t *testing.T, values []string, args ...string) (string, error) {
	dir := t.TempDir()
	for i, text := range values {
		path := write(t, filepath.Join(dir, fmt.Sprint(i, ".yaml")), text)
		args = append(args, "--values", path)
	}
	noCluster := []string{"KUBECONFIG=" + filepath.Join(dir, "none")}
	return attempt(t, root, noCluster, append([]string{"helm"}, args...)...)
}

// render returns the release "visits" in the namespace "shop", with values on top of the least.
func render(t *testing.T, values ...string) *release {
	t.Helper()
	return renderAs(t, "visits", "shop", append([]string{least(t)}, values...)...)
}

func renderAs(t *testing.T, name, namespace string, values ...string) *release {
	t.Helper()
	manifests, err := helm(t, values, "template", name, "helm", "--namespace", namespace)
	must(t, err)

	r := &release{namespace: namespace, configMaps: map[string]*core.ConfigMap{}}
	for _, manifest := range regexp.MustCompile(`(?m)^---\n`).Split(manifests, -1) {
		if strings.TrimSpace(manifest) != "" {
			r.add(t, manifest)
		}
	}
	return r
}

func (r *release) add(t *testing.T, manifest string) {
	t.Helper()
	var kind meta.TypeMeta
	must(t, yaml.Unmarshal([]byte(manifest), &kind))

	var object meta.Object
	switch kind.APIVersion + " " + kind.Kind {
	case "apps/v1 StatefulSet":
		object = decode(t, manifest, &r.set)
	case "v1 Pod":
		object = decode(t, manifest, &r.command)
	case "v1 Service":
		object = decode(t, manifest, &r.service)
	case "v1 ServiceAccount":
		object = decode(t, manifest, &r.account)
	case "v1 ConfigMap":
		configMap := decode(t, manifest, new(*core.ConfigMap))
		r.configMaps[configMap.Name] = configMap
		object = configMap
	case "policy/v1 PodDisruptionBudget":
		object = decode(t, manifest, &r.budget)
	case "monitoring.coreos.com/v1 ServiceMonitor":
		object = decode(t, manifest, &r.monitor)
	case "monitoring.coreos.com/v1 PrometheusRule":
		object = decode(t, manifest, &r.rule)
	case "keda.sh/v1alpha1 ScaledObject":
		object = decode(t, manifest, &r.scaled)
	case "keda.sh/v1alpha1 TriggerAuthentication":
		object = decode(t, manifest, &r.login)
	default:
		t.Fatalf("an object of an unknown kind:\n%s", manifest)
	}
	r.objects = append(r.objects, object)
}

// decode is as strict as the API server: no unknown or repeated field, no other case, and no number for a text.
func decode[T any](t *testing.T, manifest string, into **T) *T {
	t.Helper()
	text, err := yaml.YAMLToJSONStrict([]byte(manifest))
	must(t, err)
	*into = new(T)
	if faults, err := strictjson.UnmarshalStrict(text, *into); err != nil || faults != nil {
		t.Fatalf("%v %v in:\n%s", err, faults, manifest)
	}
	return *into
}
