package deploy

import (
	"maps"
	"strings"
	"testing"

	autoscaling "k8s.io/api/autoscaling/v2"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These types have the fields of KEDA's types that the chart uses. KEDA's own module would bring in all of
// Kubernetes' client.

type scaledObject struct {
	meta.TypeMeta   `json:",inline"`
	meta.ObjectMeta `json:"metadata"`
	Spec            struct {
		Target   autoscaling.CrossVersionObjectReference `json:"scaleTargetRef"`
		Min      int32                                   `json:"minReplicaCount"`
		Max      int32                                   `json:"maxReplicaCount"`
		Advanced struct {
			Autoscaler struct {
				Behavior autoscaling.HorizontalPodAutoscalerBehavior `json:"behavior"`
			} `json:"horizontalPodAutoscalerConfig"`
		} `json:"advanced"`
		Triggers []struct {
			Type           string    `json:"type"`
			Metadata       variables `json:"metadata"`
			Authentication struct {
				Name string `json:"name"`
				Kind string `json:"kind"`
			} `json:"authenticationRef"`
		} `json:"triggers"`
	} `json:"spec"`
}

type triggerAuthentication struct {
	meta.TypeMeta   `json:",inline"`
	meta.ObjectMeta `json:"metadata"`
	Spec            struct {
		Secrets    []keyParameter `json:"secretTargetRef"`
		ConfigMaps []keyParameter `json:"configMapTargetRef"`
		Env        []struct {
			Parameter string `json:"parameter"`
			Name      string `json:"name"`
		} `json:"env"`
		PodIdentity struct {
			Provider string `json:"provider"`
		} `json:"podIdentity"`
	} `json:"spec"`
}

type keyParameter struct {
	Parameter string `json:"parameter"`
	Name      string `json:"name"`
	Key       string `json:"key"`
}

// scalerParameters returns all that KEDA's scaler would get. A key's name stands for the key's content.
func scalerParameters(t *testing.T, r *release) variables {
	trigger := r.scaled.Spec.Triggers[0]
	all := trigger.Metadata.with(nil)
	if r.login == nil {
		if trigger.Authentication.Name != "" {
			all["authenticationRef"] = trigger.Authentication.Kind + " " + trigger.Authentication.Name
		}
		return all
	}

	equal(t, "the trigger's authentication", trigger.Authentication.Name, r.login.Name)
	for _, p := range r.login.Spec.Secrets {
		all[p.Parameter] = "secret " + p.Name + "/" + p.Key
	}
	for _, p := range r.login.Spec.ConfigMaps {
		all[p.Parameter] = "configMap " + p.Name + "/" + p.Key
	}
	for _, p := range r.login.Spec.Env {
		all[p.Parameter] = replicaVariables(r, 0)[p.Name]
	}
	if provider := r.login.Spec.PodIdentity.Provider; provider != "" {
		all["podIdentity"] = provider
	}
	return all
}

const mskBroker = "b-1.shop.abc.c2.kafka.eu-west-1.amazonaws.com:9098"

// scalerCases has, for some values, the scaler's parameters that differ from the defaults.
var scalerCases = map[string]variables{
	"":                            {},
	"settings: {KAFKA_TLS: true}": {"tls": "enable"},
	"settings: {KAFKA_TLS: false, BROKERS: 'a.example, b.example:1'}": {
		"bootstrapServers": "a.example:9092,b.example:1",
	},
	"settings: {KAFKA_CERT_FILE: {secret: client, key: both.pem}}": {
		"tls":  "enable",
		"cert": "secret client/both.pem",
		"key":  "secret client/both.pem",
	},
	`settings: {KAFKA_SASL_MECHANISM: plain, KAFKA_USER: $ConnectionString,
	  KAFKA_PASSWORD_FILE: {secret: hub, key: text}}`: {
		"sasl":     "plaintext",
		"username": "$ConnectionString",
		"password": "secret hub/text",
	},
	`settings: {KAFKA_SASL_MECHANISM: oauthbearer, KAFKA_OAUTH_TOKEN_URL: "https://id.example",
	  KAFKA_OAUTH_CLIENT_ID: me, KAFKA_OAUTH_CLIENT_SECRET_FILE: {secret: id, key: text},
	  KAFKA_OAUTH_SCOPES: [a, b]}`: {
		"sasl":                  "oauthbearer",
		"oauthTokenEndpointUri": "https://id.example",
		"username":              "me",
		"password":              "secret id/text",
		"scopes":                "a,b",
	},
	"settings: {KAFKA_SASL_MECHANISM: aws-msk-iam, BROKERS: '" + mskBroker + "'}": {
		"bootstrapServers":  mskBroker,
		"tls":               "enable",
		"sasl":              "oauthbearer",
		"saslTokenProvider": "aws_msk_iam",
		"awsRegion":         "eu-west-1",
		"podIdentity":       "aws",
	},
	`{settings: {KAFKA_CA_FILE: /ca.pem},
	  keda: {authenticationRef: {name: ours, kind: ClusterTriggerAuthentication}}}`: {
		"authenticationRef": "ClusterTriggerAuthentication ours",
	},
}

func TestKEDAReachesKafkaAsTheServiceDoes(t *testing.T) {
	t.Parallel()
	common := variables{
		"bootstrapServers":     "kafka.example:9092",
		"consumerGroup":        "visits",
		"lagThreshold":         "100000",
		"excludePersistentLag": "true",
		"offsetResetPolicy":    "latest",
		"version":              "2.5.0",
	}
	cases := maps.Clone(scalerCases)
	cases[most(t)] = variables{
		"bootstrapServers": "a.kafka.example:9093,b.kafka.example:9092",
		"lagThreshold":     "2000000",
		"version":          "3.6.0",
		"tls":              "enable",
		"ca":               "configMap company-ca/ca.crt",
		"cert":             "secret kafka-client/tls.crt",
		"key":              "secret kafka-client/tls.key",
		"sasl":             "scram_sha512",
		"username":         "secret kafka-login/user",
		"password":         "secret kafka-login/password",
	}
	for values, want := range cases {
		r := render(t, strings.ReplaceAll(values, "\t", ""), "keda: {enabled: true}")
		equal(t, "the parameters", scalerParameters(t, r), common.with(want))
	}

	r := render(t, "{keda: {enabled: true}, settings: {BROKERS: {secret: kafka, key: brokers}}}")
	fromSecret := scalerParameters(t, r)
	equal(t, "the brokers", fromSecret["bootstrapServers"], "")
	equal(t, "the variable with the brokers", fromSecret["bootstrapServersFromEnv"], "SESSIONIZER_BROKERS")
}

func TestKEDAAloneSetsTheReplicas(t *testing.T) {
	t.Parallel()
	r := render(t, "{keda: {enabled: true}, generation: 2}")
	equal(t, "the StatefulSet's replicas", r.set.Spec.Replicas, nil)
	equal(t, "the target", r.scaled.Spec.Target, autoscaling.CrossVersionObjectReference{
		APIVersion: "apps/v1",
		Kind:       "StatefulSet",
		Name:       r.set.Name,
	})
	equal(t, "the range", []int32{r.scaled.Spec.Min, r.scaled.Spec.Max}, []int32{2, 6})
	equal(t, "the annotations", r.scaled.Annotations, nil)

	stopped := render(t, "{keda: {enabled: true}, stopped: true}")
	paused := map[string]string{"autoscaling.keda.sh/paused-replicas": "0"}
	equal(t, "the annotations when stopped", stopped.scaled.Annotations, paused)
}
