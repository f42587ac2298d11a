package deploy

import (
	"testing"

	core "k8s.io/api/core/v1"
)

const withTables = `
tables:
  products.csv: "sku,name\n1,{{ fail 1 }}\n"
  plans.parquet: {configMap: plans, key: all}
  staff.csv: {secret: staff, key: list}
`

func TestTablesAreInTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	r := render(t, withTables)
	for _, pod := range []core.PodSpec{r.set.Spec.Template.Spec, r.command.Spec} {
		dir := pod.Containers[0].WorkingDir
		equal(t, "the files", cluster{}.files(t, r, pod), map[string]string{
			dir + "/products.csv":  "sku,name\n1,{{ fail 1 }}\n",
			dir + "/plans.parquet": "configMap plans/all",
			dir + "/staff.csv":     "secret staff/list",
		})
	}
}

func TestAChangedTableReachesTheRunningPods(t *testing.T) {
	t.Parallel()
	before := render(t, withTables)
	after := render(t, withTables, "tables: {products.csv: sku}")

	pod := before.set.Spec.Template
	equal(t, "the pods", toYAML(t, after.set.Spec.Template), toYAML(t, pod))
	equal(t, "the table", cluster{}.files(t, after, pod.Spec)["/etc/sessionizer/tables/products.csv"], "sku")
	for name, configMap := range after.configMaps {
		equal(t, "whether "+name+" is immutable", configMap.Immutable != nil, false)
	}
}

func TestLargeFilesComeFromAVolume(t *testing.T) {
	t.Parallel()
	r := render(t, "{dataVolume: {persistentVolumeClaim: {claimName: geo}}, settings: {GEOIP_FILE: /data/City.mmdb}}")

	equal(t, "the claim", r.set.Spec.Template.Spec.Volumes[0].PersistentVolumeClaim.ClaimName, "geo")
	equal(t, "the mounts", r.container().VolumeMounts, []core.VolumeMount{
		{Name: r.set.Spec.Template.Spec.Volumes[0].Name, MountPath: "/data", ReadOnly: true},
	})
	equal(t, "GEOIP_FILE", replicaVariables(r, 0)["SESSIONIZER_GEOIP_FILE"], "/data/City.mmdb")
}
