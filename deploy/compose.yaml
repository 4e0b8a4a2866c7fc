# Cuspid on the CPU, with its monitoring. compose.gpu.yaml adds the GPU. See docs/deployment.md.
name: cuspid

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

services:
  server:
    <<: *confined
    image: cuspid
    pull_policy: never
    command: serve --host=0.0.0.0 --tls=/tls --metrics-port=8002 ${CUSPID_OPTIONS:-}
    user: "1000:1000"
    init: true
    ports: ["8001:8001"]
    ulimits: {core: 0}  # A core dump would hold radiographs.
    shm_size: 2gb
    tmpfs: ["/tmp:mode=1777"]
    stop_grace_period: 40s
    volumes:
      - ./certs/servers/${CUSPID_HOST:?the first name given to cuspid certs --server}:/tls:ro
      - ./models:/models:ro
      - cache:/cache

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./monitoring:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    tmpfs: ["/tmp:mode=1777"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?a password for Grafana's admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json
      # Each of these would connect to the internet.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ./monitoring/grafana/dashboard.json:/etc/grafana/dashboard.json:ro
      - ./monitoring/grafana/source.yaml:/etc/grafana/provisioning/datasources/source.yaml:ro
      - grafana:/var/lib/grafana

volumes:
  cache:
  prometheus:
  grafana:
