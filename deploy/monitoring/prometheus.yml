global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: cuspid-server
    static_configs:
      - targets: ["server:8002"]

  # One of these for each station, with its token and the clinic's ca.crt beside this file.
  # - job_name: cuspid-station-room1
  #   scheme: https
  #   tls_config: {ca_file: ca.crt}
  #   authorization: {credentials_file: room1.token}
  #   static_configs:
  #     - targets: ["room1:8080"]
