package deploy

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
)

// cluster holds what exists before a release, by "secret NAME/KEY" or "configMap NAME/KEY".
// Its methods do a kubelet's work.
type cluster map[string]string

// lookup returns a key's content. For a missing key it returns the key's name instead.
func (c cluster) lookup(kind, name, key string) string {
	id := kind + " " + name + "/" + key
	if content, ok := c[id]; ok {
		return content
	}
	return id
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand follows Kubernetes: $(NAME) is an earlier variable, if there is one, and $$ is $.
func expand(text string, env variables) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := env[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

// variables returns the environment of a pod's container.
func (c cluster) variables(podName string, pod core.PodSpec) variables {
	env := variables{}
	for _, v := range pod.Containers[0].Env {
		switch from := v.ValueFrom; {
		case from == nil:
			env[v.Name] = expand(v.Value, env)
		case from.SecretKeyRef != nil:
			env[v.Name] = c.lookup("secret", from.SecretKeyRef.Name, from.SecretKeyRef.Key)
		case from.ConfigMapKeyRef != nil:
			env[v.Name] = c.lookup("configMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key)
		case from.FieldRef.FieldPath == "metadata.name":
			env[v.Name] = podName
		}
	}
	return env
}

func replicaVariables(r *release, ordinal int) variables {
	return cluster{}.variables(fmt.Sprint(r.set.Name, "-", ordinal), r.set.Spec.Template.Spec)
}

// files returns the content of the container's mounts, by path.
func (c cluster) files(t *testing.T, r *release, pod core.PodSpec) map[string]string {
	mountPaths := map[string]string{}
	for _, mount := range pod.Containers[0].VolumeMounts {
		mountPaths[mount.Name] = mount.MountPath
	}

	files := map[string]string{}
	for _, volume := range pod.Volumes {
		for name, text := range c.volumeFiles(t, r, volume) {
			files[path.Join(mountPaths[volume.Name], name)] = text
		}
	}
	return files
}

// volumeFiles returns the content of a volume, by path within the volume.
func (c cluster) volumeFiles(t *testing.T, r *release, volume core.Volume) map[string]string {
	if volume.ConfigMap != nil {
		return project(t, r.configMaps[volume.ConfigMap.Name], volume.ConfigMap.Items)
	}

	equal(t, "the mode", *volume.Projected.DefaultMode, 0o444)
	files := map[string]string{}
	for _, source := range volume.Projected.Sources {
		switch {
		case source.Secret != nil:
			item := source.Secret.Items[0]
			files[item.Path] = c.lookup("secret", source.Secret.Name, item.Key)
		case source.ConfigMap.Items == nil:
			maps.Copy(files, project(t, r.configMaps[source.ConfigMap.Name], nil))
		default:
			item := source.ConfigMap.Items[0]
			files[item.Path] = c.lookup("configMap", source.ConfigMap.Name, item.Key)
		}
	}
	return files
}

// project returns the files that some items of a ConfigMap give. With no items, each key is a file.
func project(t *testing.T, configMap *core.ConfigMap, items []core.KeyToPath) map[string]string {
	byKey := variables(configMap.Data).with(nil)
	for key, content := range configMap.BinaryData {
		byKey[key] = string(content)
	}
	if items == nil {
		return byKey
	}

	byPath := map[string]string{}
	for _, item := range items {
		content, ok := byKey[item.Key]
		if !ok {
			t.Fatalf("%s has no key %s", configMap.Name, item.Key)
		}
		byPath[item.Path] = content
	}
	return byPath
}

// start runs a pod in the image. Only its mounts and its HTTP address are moved.
func (c cluster) start(t *testing.T, r *release, name string, pod core.PodSpec) *process {
	dir := t.TempDir()
	for file, content := range c.files(t, r, pod) {
		write(t, filepath.Join(dir, file), content)
	}

	env := image(t).env.with(c.variables(name, pod))
	for _, mount := range pod.Containers[0].VolumeMounts {
		for name, value := range env {
			env[name] = strings.ReplaceAll(value, mount.MountPath+"/", dir+mount.MountPath+"/")
		}
	}
	env["SESSIONIZER_HTTP_ADDR"] = "127.0.0.1:" + freePort(t)

	var args []string
	for _, arg := range pod.Containers[0].Args {
		args = append(args, expand(arg, env))
	}
	return start(t, name, env, image(t).command(args...)...)
}

func (c cluster) startReplicas(t *testing.T, r *release) (replicas []*process) {
	for ordinal := range *r.set.Spec.Replicas {
		replicas = append(replicas, c.start(t, r, fmt.Sprint(r.set.Name, "-", ordinal), r.set.Spec.Template.Spec))
	}
	return replicas
}

// runCommand runs the pod of helm test, and returns its output.
func (c cluster) runCommand(t *testing.T, r *release) string {
	t.Helper()
	return c.start(t, r, r.command.Name, r.command.Spec).succeeds()
}

func awaitProbes(t *testing.T, r *release, replicas []*process) {
	t.Helper()
	container := r.container()
	for _, replica := range replicas {
		for _, probe := range []*core.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe} {
			equal(t, "the probe's port", probe.HTTPGet.Port.StrVal, container.Ports[0].Name)
			replica.until("passes "+probe.HTTPGet.Path, func() bool {
				_, ok := get(t, replica.env["SESSIONIZER_HTTP_ADDR"], probe.HTTPGet.Path)
				return ok
			})
		}
	}
}
