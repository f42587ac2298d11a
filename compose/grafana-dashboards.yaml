# Has the Grafana of docker-compose.yml load the dashboard.
apiVersion: 1
providers:
  - name: sessionizer
    type: file
    options: {path: /etc/grafana/dashboards}
