// Package config reads the settings from the environment, and validates them
// all in one place.
package config

import (
	"reflect"
	"strings"
)

// Prefix starts the name of every setting.
const Prefix = "SESSIONIZER_"

// settings is the environment as text. Its tags are the one list of names,
// defaults and meanings.
type settings struct {
	Brokers         string `env:"BROKERS" help:"Kafka brokers as host:port, with commas. Required by run."`
	InputTopics     string `env:"INPUT_TOPICS" help:"Topics to read, with commas. Required by run."`
	OutputTopic     string `env:"OUTPUT_TOPIC" unset:"stdout" help:"Where results go. Printed ones have no exactly-once promise."`
	DeadLetterTopic string `env:"DEAD_LETTER_TOPIC" unset:"GROUP-dead-letters" help:"Where bad and late records go."`
	Group           string `env:"GROUP,default=sessionizer" help:"The consumer group. It also prefixes Redis keys and internal topics."`
	InstanceID      string `env:"INSTANCE_ID" unset:"random" help:"A unique name that outlives a restart, so that a restart resumes at once."`

	KafkaTLS        string `env:"KAFKA_TLS" unset:"on with a certificate file, SSL:// or aws-msk-iam" help:"Whether the brokers are reached by TLS."`
	KafkaCAFile     string `env:"KAFKA_CA_FILE" unset:"the system's" help:"The certificates to trust, in PEM."`
	KafkaCertFile   string `env:"KAFKA_CERT_FILE" help:"A client certificate, in PEM."`
	KafkaKeyFile    string `env:"KAFKA_KEY_FILE" unset:"the certificate's file" help:"Its private key, in PEM."`
	KafkaServerName string `env:"KAFKA_SERVER_NAME" unset:"each broker's host" help:"The name that the brokers' certificates must have."`

	KafkaMechanism    string `env:"KAFKA_SASL_MECHANISM" unset:"none" help:"plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam."`
	KafkaUser         string `env:"KAFKA_USER" help:"For plain and SCRAM: the user, or the API key."`
	KafkaUserFile     string `env:"KAFKA_USER_FILE" help:"A file that holds that."`
	KafkaPassword     string `env:"KAFKA_PASSWORD" help:"The password, or the API secret."`
	KafkaPasswordFile string `env:"KAFKA_PASSWORD_FILE" help:"A file that holds that."`

	OAuthTokenURL         string `env:"KAFKA_OAUTH_TOKEN_URL" help:"For oauthbearer: the endpoint that gives tokens for client credentials."`
	OAuthClientID         string `env:"KAFKA_OAUTH_CLIENT_ID" help:"The client's id there."`
	OAuthClientIDFile     string `env:"KAFKA_OAUTH_CLIENT_ID_FILE" help:"A file that holds that."`
	OAuthClientSecret     string `env:"KAFKA_OAUTH_CLIENT_SECRET" help:"The client's secret."`
	OAuthClientSecretFile string `env:"KAFKA_OAUTH_CLIENT_SECRET_FILE" help:"A file that holds that."`
	OAuthScopes           string `env:"KAFKA_OAUTH_SCOPES" help:"The scopes to ask for, with commas or spaces."`
	OAuthAudience         string `env:"KAFKA_OAUTH_AUDIENCE" help:"The audience to ask for, where the endpoint wants one."`
	OAuthExtensions       string `env:"KAFKA_OAUTH_EXTENSIONS" help:"SASL extensions for the brokers, as name=value with commas."`
	OAuthCAFile           string `env:"KAFKA_OAUTH_CA_FILE" unset:"the system's" help:"The certificates to trust for the endpoint, in PEM."`

	KafkaClientID            string `env:"KAFKA_CLIENT_ID,default=sessionizer" help:"The name of the clients that read and write, for quotas and the brokers' logs."`
	KafkaRack                string `env:"KAFKA_RACK" help:"This replica's rack or zone, so that it can fetch from a broker there."`
	KafkaCompression         string `env:"KAFKA_COMPRESSION,default=snappy" help:"That of what is written: or none, gzip, lz4 or zstd."`
	KafkaFetchMaxBytes       string `env:"KAFKA_FETCH_MAX_BYTES" unset:"1MiB, or a 1,024th of MEMORY_LIMIT if that is less" help:"The most for one fetch from a broker."`
	KafkaFetchPartitionBytes string `env:"KAFKA_FETCH_PARTITION_BYTES" unset:"half of that" help:"The most for one partition in it."`
	KafkaFetchMinBytes       string `env:"KAFKA_FETCH_MIN_BYTES,default=1" help:"What a broker waits for before it answers a fetch."`
	KafkaFetchMaxWait        string `env:"KAFKA_FETCH_MAX_WAIT,default=250ms" help:"The longest that it waits."`

	RedisURL          string `env:"REDIS_URL" help:"redis://[user:password@]host:port[/db], redis+sentinel://hosts/master[/db] or redis+cluster://hosts; rediss for TLS. Required by run."`
	RedisURLFile      string `env:"REDIS_URL_FILE" help:"A file that holds that."`
	RedisPassword     string `env:"REDIS_PASSWORD" unset:"that in the URL" help:"The password, with no percent-encoding."`
	RedisPasswordFile string `env:"REDIS_PASSWORD_FILE" help:"A file that holds that."`
	RedisCAFile       string `env:"REDIS_CA_FILE" unset:"the system's" help:"The certificates to trust, in PEM."`
	RedisCertFile     string `env:"REDIS_CERT_FILE" help:"A client certificate, in PEM."`
	RedisKeyFile      string `env:"REDIS_KEY_FILE" unset:"the certificate's file" help:"Its private key, in PEM."`

	Format           string `env:"FORMAT,default=json" help:"That of the records: or json_schema, connect_json, avro, protobuf or raw_string."`
	Framing          string `env:"FRAMING" unset:"none" help:"newline or array, where one record holds several events."`
	SchemaFile       string `env:"SCHEMA_FILE" help:"An .avsc or .proto file, for records that lack the registry's prefix."`
	SchemaMessage    string `env:"SCHEMA_MESSAGE" unset:"the file's outermost" help:"The Protobuf message or Avro record in that file."`
	KeyFormat        string `env:"KEY_FORMAT" unset:"raw_string" help:"That of the records' keys: one of FORMAT's, or int, long, uuid or hex. With any but raw_string, _key is decoded."`
	KeySchemaFile    string `env:"KEY_SCHEMA_FILE" help:"SCHEMA_FILE for the keys."`
	KeySchemaMessage string `env:"KEY_SCHEMA_MESSAGE" unset:"the file's outermost" help:"SCHEMA_MESSAGE for the keys."`
	OutputFormat     string `env:"OUTPUT_FORMAT,default=json" help:"That of the results in OUTPUT_TOPIC: or json_schema, avro, protobuf or raw_string."`
	OutputKeyFormat  string `env:"OUTPUT_KEY_FORMAT,default=raw_string" help:"That of their keys."`

	RegistryURL          string `env:"SCHEMA_REGISTRY_URL" help:"http[s]://[user:password@]host[:port], or several with commas."`
	RegistryURLFile      string `env:"SCHEMA_REGISTRY_URL_FILE" help:"A file that holds that."`
	RegistryUser         string `env:"SCHEMA_REGISTRY_USER" help:"For basic authentication: the user, or the API key."`
	RegistryUserFile     string `env:"SCHEMA_REGISTRY_USER_FILE" help:"A file that holds that."`
	RegistryPassword     string `env:"SCHEMA_REGISTRY_PASSWORD" help:"The password, or the API secret."`
	RegistryPasswordFile string `env:"SCHEMA_REGISTRY_PASSWORD_FILE" help:"A file that holds that."`
	RegistryCAFile       string `env:"SCHEMA_REGISTRY_CA_FILE" unset:"the system's" help:"The certificates to trust, in PEM."`
	RegistryCertFile     string `env:"SCHEMA_REGISTRY_CERT_FILE" help:"A client certificate, in PEM."`
	RegistryKeyFile      string `env:"SCHEMA_REGISTRY_KEY_FILE" unset:"the certificate's file" help:"Its private key, in PEM."`

	Key       string `env:"KEY" unset:"the Kafka record's key" help:"The field to sessionize by, or several with commas."`
	Gap       string `env:"GAP,default=30m" help:"The silence that ends a session."`
	Query     string `env:"QUERY" help:"SQL, in place of KEY and GAP."`
	QueryFile string `env:"QUERY_FILE" help:"A file that holds the SQL."`

	UDFs       string `env:"UDFS" help:"WebAssembly modules, with commas, whose functions SQL can call."`
	UDFMemory  string `env:"UDF_MEMORY,default=128MiB" help:"The most memory for each instance of a module."`
	UDFTimeout string `env:"UDF_TIMEOUT,default=1s" help:"The longest that one call into a module may take."`

	Time            string `env:"TIME" unset:"the Kafka record's timestamp" help:"The event time: a field's path, or an expression."`
	TimeFormat      string `env:"TIME_FORMAT,default=auto" help:"Or unix_s, unix_ms, unix_us, unix_ns, or a strftime pattern."`
	TimeZone        string `env:"TIME_ZONE,default=UTC" help:"The zone of every time that states none: a name such as Europe/Paris, or an offset such as +08:00."`
	WatermarkDelay  string `env:"WATERMARK_DELAY,default=5s" help:"How far out of order events may be with no effect on results."`
	AllowedLateness string `env:"ALLOWED_LATENESS,default=0s" help:"How long a closed window can still be corrected."`
	IdleTimeout     string `env:"IDLE_TIMEOUT,default=30s" help:"The silence after which the clock closes a partition's sessions. 0 is never."`
	MaxFuture       string `env:"MAX_FUTURE,default=1h" help:"An event further ahead of the clock is bad. 0 turns off this and the watermark's cap."`
	StateTTL        string `env:"STATE_TTL,default=24h" help:"The silence, in event time, after which a running aggregate or window function forgets a key."`
	BadData         string `env:"BAD_DATA,default=dead-letter" help:"Or drop, or fail (stop before the record, exit 1)."`

	EarlyInterval string `env:"EARLY_INTERVAL" unset:"off" help:"How often an open window that has changed emits an early pane, at most."`
	OutputMode    string `env:"OUTPUT_MODE,default=append" help:"Or upsert: the Kafka key is _id, and each replaced _id gets a tombstone."`
	DedupBy       string `env:"DEDUP_BY" help:"The event's id: a field, an expression, or several with commas. A key's repeats are skipped."`
	DedupWindow   string `env:"DEDUP_WINDOW,default=1h" help:"How close in event time a repeat must be."`

	Start             string `env:"START,default=earliest" help:"Or latest, or an RFC 3339 time. For a group with no offsets."`
	Shuffle           string `env:"SHUFFLE,default=auto" help:"Whether events are routed by key through a topic. Or always, or never, which vouches that each key lives in one partition."`
	ShufflePartitions string `env:"SHUFFLE_PARTITIONS" unset:"as many as the input has" help:"Those of the shuffle topic, fixed when it is created."`
	CommitInterval    string `env:"COMMIT_INTERVAL,default=500ms" help:"The time between commits."`
	StateBackup       string `env:"STATE_BACKUP,default=true" help:"Whether checkpoints are mirrored into the journal topic."`
	Accept            string `env:"ACCEPT" help:"Changes to go on after, with the state kept: aggregates, output, partitions, offsets, lost-records or new-topic, with commas."`
	MemoryLimit       string `env:"MEMORY_LIMIT" unset:"the container's" help:"The most memory for the service, such as 2GiB, or off. Near it, the service slows down; at it, it commits and stops."`

	HTTPAddr       string `env:"HTTP_ADDR,default=127.0.0.1:8080" help:"Where the status page, /metrics, /healthz and /readyz are served."`
	StatusSessions string `env:"STATUS_SESSIONS,default=false" help:"Whether the status page shows recent sessions and looks up keys, to all who can reach it."`
	Pprof          string `env:"PPROF,default=false" help:"Whether Go's profiles are served under /debug/pprof/."`
	LogFormat      string `env:"LOG_FORMAT,default=auto" help:"Or json, or text (key=value). With auto, run writes JSON unless stderr is a terminal."`
	LogLevel       string `env:"LOG_LEVEL,default=info" help:"Or debug, warn or error."`
}

// Setting describes one setting to a person.
type Setting struct {
	Name    string // without the Prefix
	Default string // or what holds when it is unset; empty if nothing does
	Help    string
}

// Settings lists every setting.
func Settings() []Setting {
	var all []Setting
	for field := range reflect.TypeFor[settings]().Fields() {
		name, fallback, _ := strings.Cut(field.Tag.Get("env"), ",default=")
		all = append(all, Setting{Name: name, Default: fallback + field.Tag.Get("unset"), Help: field.Tag.Get("help")})
	}
	return all
}
