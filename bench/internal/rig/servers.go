package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Partitions is the number of partitions in every topic.
const Partitions = 6

// Servers is a broker and a Redis.
type Servers struct {
	Broker, RedisURL string
	Admin            *kadm.Client
	Redis            *redis.Client
}

// Connect returns clients for the servers. The clients dial at their first request.
func Connect(broker, redisURL string) (*Servers, error) {
	options, err := redis.ParseURL(redisURL)
	if err != nil {
		return nil, errors.New("-redis is not a Redis URL")
	}
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(broker), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	return &Servers{
		Broker:   broker,
		RedisURL: redisURL,
		Admin:    admin,
		Redis:    redis.NewClient(options),
	}, nil
}

// Close closes the clients.
func (s *Servers) Close() {
	s.Admin.Close()
	_ = s.Redis.Close()
}

// CreateTopic makes a topic that keeps its records, however old their timestamps are.
func (s *Servers) CreateTopic(ctx context.Context, topic string) error {
	configs := map[string]*string{"retention.ms": new("-1")}
	if _, err := s.Admin.CreateTopic(ctx, Partitions, -1, configs, topic); err != nil {
		return fmt.Errorf("creating the topic %s: %w", topic, err)
	}
	return nil
}

// Groups returns the consumer groups whose names have a prefix.
func (s *Servers) Groups(ctx context.Context, prefix string) []string {
	groups, _ := s.Admin.ListGroups(ctx)
	return withPrefix(groups.Groups(), prefix)
}

// Delete removes the topics, groups and keys whose names have a prefix, as far as it can.
func (s *Servers) Delete(prefix string) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()

	topics, _ := s.Admin.ListTopics(ctx)
	_, _ = s.Admin.DeleteTopics(ctx, withPrefix(topics.Names(), prefix)...)
	_, _ = s.Admin.DeleteGroups(ctx, s.Groups(ctx, prefix)...)
	// UNLINK would free the keys in the background, and the next run would pay for that.
	s.Redis.Del(ctx, s.Redis.Keys(ctx, prefix+"*").Val()...)
}

func withPrefix(names []string, prefix string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// RedisCPU returns Redis's user and system time so far.
func (s *Servers) RedisCPU(ctx context.Context) (time.Duration, error) {
	info := s.Redis.InfoMap(ctx, "cpu")
	user, userErr := time.ParseDuration(info.Item("CPU", "used_cpu_user") + "s")
	system, systemErr := time.ParseDuration(info.Item("CPU", "used_cpu_sys") + "s")
	return user + system, errors.Join(info.Err(), userErr, systemErr)
}

// RedisCount returns a whole number from a section of INFO, such as Memory.
func (s *Servers) RedisCount(ctx context.Context, section, name string) (int64, error) {
	info := s.Redis.InfoMap(ctx, section)
	if info.Err() != nil {
		return 0, info.Err()
	}
	return strconv.ParseInt(info.Item(section, name), 10, 64)
}
