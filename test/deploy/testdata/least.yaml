image: {repository: registry.example/sessionizer, tag: v1.2.3}
settings:
  GROUP: visits
  BROKERS: kafka.example:9092
  INPUT_TOPICS: clicks
  OUTPUT_TOPIC: sessions
  REDIS_URL: redis://redis.example:6379
