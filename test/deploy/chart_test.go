package deploy

import (
	"fmt"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	security "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

func TestTheChartGivesObjectsThatFitTogether(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		values  string
		objects int
	}{
		"least":  {"", 5},
		"most":   {most(t), 12},
		"fewest": {"{serviceAccount: {create: false}, podDisruptionBudget: {enabled: false}, resources: null}", 3},
		"nested": {"{global: {imageRegistry: elsewhere}, enabled: true}", 5},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := helm(t, []string{least(t), c.values}, "lint", "--strict", "helm")
			must(t, err)
			r := render(t, c.values)
			equal(t, "the number of objects", len(r.objects), c.objects)
			checkSelectors(t, r)
			checkPod(t, r, r.set.Spec.Template)
			checkPod(t, r, core.PodTemplateSpec{ObjectMeta: r.command.ObjectMeta, Spec: r.command.Spec})
		})
	}
}

func checkSelectors(t *testing.T, r *release) {
	t.Helper()
	selectors := map[string]labels.Set{
		"StatefulSet": r.set.Spec.Selector.MatchLabels,
		"Service":     r.service.Spec.Selector,
	}
	if r.budget != nil {
		selectors["PodDisruptionBudget"] = r.budget.Spec.Selector.MatchLabels
	}
	for _, spread := range r.set.Spec.Template.Spec.TopologySpreadConstraints {
		selectors[spread.TopologyKey] = spread.LabelSelector.MatchLabels
	}

	other := renderAs(t, "other", r.namespace, least(t))
	for name, set := range selectors {
		selects := func(pod labels.Set) bool { return set.AsSelector().Matches(pod) }
		equal(t, "whether the "+name+" selects a replica", selects(r.set.Spec.Template.Labels), true)
		equal(t, "whether the "+name+" selects the command", selects(r.command.Labels), false)
		equal(t, "whether the "+name+" selects another release", selects(other.set.Spec.Template.Labels), false)
	}

	equal(t, "the StatefulSet's Service", r.set.Spec.ServiceName, r.service.Name)
	port := r.container().Ports[0]
	equal(t, "the Service's target", r.service.Spec.Ports[0].TargetPort.StrVal, port.Name)
	equal(t, "the address", replicaVariables(r, 0)["SESSIONIZER_HTTP_ADDR"], fmt.Sprint(":", port.ContainerPort))
}

func checkPod(t *testing.T, r *release, pod core.PodTemplateSpec) {
	t.Helper()
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	must(t, err)
	restricted := security.LevelVersion{Level: security.LevelRestricted, Version: security.LatestVersion()}
	result := policy.AggregateCheckResults(evaluator.EvaluatePod(restricted, &pod.ObjectMeta, &pod.Spec))
	if !result.Allowed {
		t.Errorf("the restricted level refuses the pod: %s", result.ForbiddenDetail())
	}

	equal(t, "service links", pod.Spec.EnableServiceLinks, new(false))
	account := "default"
	if r.account != nil {
		account = r.account.Name
	}
	equal(t, "the account", pod.Spec.ServiceAccountName, account)

	volumes := labels.Set{}
	for _, volume := range pod.Spec.Volumes {
		volumes[volume.Name] = ""
		if volume.ConfigMap != nil && r.configMaps[volume.ConfigMap.Name] == nil {
			t.Errorf("there is no ConfigMap %s", volume.ConfigMap.Name)
		}
	}
	mounts := labels.Set{}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		mounts[mount.Name] = mount.SubPath // A mount with a subpath would not see a secret rotate.
	}
	equal(t, "the mounts", mounts, volumes)
}

func TestThePodsRunAsTheImagesUser(t *testing.T) {
	t.Parallel()
	context := render(t).set.Spec.Template.Spec.SecurityContext
	equal(t, "the user", fmt.Sprint(*context.RunAsUser, ":", *context.RunAsGroup), image(t).user)
}

func TestEveryReleaseGetsValidNamesAndIdentitiesOfItsOwn(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("a", 52)
	seen := map[string]bool{}
	for _, c := range []struct{ release, namespace, cluster string }{
		{"visits", "shop", ""},
		{"visits", "staging", ""},
		{"visits", "shop", "east"},
		{"sessionizer", "shop", ""},
		{"a.b", "shop", ""},
		{"a-b", "shop", ""},
		{"2026", "2026", ""},
		{long[:35], "shop", ""},
		{long + "x", long, long},
		{long + "y", long, long},
	} {
		r := renderAs(t, c.release, c.namespace, least(t), most(t), fmt.Sprintf("clusterName: %q", c.cluster))
		faults := validation.IsDNS1035Label(r.service.Name)
		// The controller labels each pod with this name and a hash.
		faults = append(faults, validation.IsValidLabelValue(r.set.Name+"-0123456789")...)
		for _, object := range r.objects {
			faults = append(faults, validation.IsDNS1123Subdomain(object.GetName())...)
		}
		equal(t, "faults in the names of "+c.release, faults, nil)
		mentions(t, r.service.Name, "sessionizer") // files/alerts.yaml selects its series by that word.

		for ordinal := range 2 {
			id := replicaVariables(r, ordinal)["SESSIONIZER_INSTANCE_ID"]
			if seen[id] {
				t.Errorf("two replicas are %s", id)
			}
			seen[id] = true
		}
	}
}

func TestOnlyAChangeThatThePodsSeeRollsThem(t *testing.T) {
	t.Parallel()
	const installed = "{query: SELECT 1, files: {a.avsc: a}, binaryFiles: {a.wasm: AAAA}}"
	before := render(t, installed).set
	for change, rolls := range map[string]bool{
		"query: SELECT 2":                 true,
		"files: {a.avsc: b}":              true,
		"binaryFiles: {a.wasm: BBBB}":     true,
		"settings: {START: latest}":       true,
		"replicas: 5":                     false,
		"stopped: true":                   false,
		"serviceMonitor: {enabled: true}": false,
		"command: {args: [state]}":        false,
	} {
		after := render(t, installed, change).set
		changed := toYAML(t, after.Spec.Template) != toYAML(t, before.Spec.Template)
		equal(t, "whether the pods roll for "+change, changed, rolls)
		// These cannot change in a StatefulSet.
		equal(t, "the name", after.Name, before.Name)
		equal(t, "the selector", after.Spec.Selector, before.Spec.Selector)
	}
}

func TestAGenerationIsAnotherStatefulSetBehindTheSameService(t *testing.T) {
	t.Parallel()
	first := render(t)
	second := render(t, "generation: 2")
	equal(t, "the first name", first.set.Name, "visits-sessionizer")
	equal(t, "the second name", second.set.Name, "visits-sessionizer-g2")
	equal(t, "the Service", second.service, first.service)

	selector := labels.SelectorFromSet(first.set.Spec.Selector.MatchLabels)
	if selector.Matches(labels.Set(second.set.Spec.Template.Labels)) {
		t.Error("the first StatefulSet selects the pods of the second")
	}
}

func TestNothingStallsAStartAnUpdateOrADrain(t *testing.T) {
	t.Parallel()
	r := render(t, "replicas: 1")
	equal(t, "the replicas", *r.set.Spec.Replicas, 1)
	equal(t, "the policy", r.set.Spec.PodManagementPolicy, "Parallel")
	equal(t, "the budget", *r.budget.Spec.MaxUnavailable, intstr.FromInt32(1))
	equal(t, "evicting pods that are not ready", *r.budget.Spec.UnhealthyPodEvictionPolicy, "AlwaysAllow")
	equal(t, "the startup probe", r.container().StartupProbe.HTTPGet.Path, "/healthz")
	equal(t, "the liveness probe", r.container().LivenessProbe.HTTPGet.Path, "/healthz")
	equal(t, "the readiness probe", r.container().ReadinessProbe.HTTPGet.Path, "/readyz")
	equal(t, "the replicas when stopped", *render(t, "stopped: true").set.Spec.Replicas, 0)
}

func TestTheNotesWarn(t *testing.T) {
	t.Parallel()
	notes := func(values string) string {
		output, err := helm(t, []string{least(t), values},
			"install", "visits", "helm", "--namespace", "shop", "--dry-run=client")
		must(t, err)
		_, notes, _ := strings.Cut(output, "\nNOTES:\n")
		return notes
	}

	plain := notes("")
	mentions(t, plain, "kubectl -n shop rollout status statefulset/visits-sessionizer\n")
	for values, warning := range map[string]string{
		"settings: {ACCEPT: [aggregates]}":                        "ACCEPT is set",
		"settings: {REDIS_URL: 'redis://:hunter2@redis.example'}": "REDIS_URL puts a secret",
		"settings: {REDIS_PASSWORD: hunter2}":                     "REDIS_PASSWORD puts a secret",
		"resources: null":                                         "no memory limit",
		"stopped: true":                                           "is stopped",
	} {
		got := notes(values)
		mentions(t, got, warning)
		if strings.Contains(plain, warning) || strings.Contains(got, "hunter2") {
			t.Errorf("%q is always said, or with the password", warning)
		}
	}
}
