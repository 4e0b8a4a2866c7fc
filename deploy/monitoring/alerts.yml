groups:
  - name: cuspid
    rules:
      - alert: CuspidDown
        expr: up{job=~"cuspid.*"} == 0 or cuspid_server_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not work. Run cuspid doctor there."

      - alert: CuspidRestarting
        expr: sum without (fault) (increase(cuspid_server_restarts_total[30m])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "Triton on {{ $labels.instance }} keeps being restarted. Its log says why."

      - alert: CuspidWrongAnswer
        expr: increase(cuspid_server_restarts_total{fault="wrong_answer"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} changed its answer for the test image. Check its hardware."

      - alert: CuspidReleaseRejected
        expr: cuspid_server_release_rejected == 1
        labels: {severity: warning}
        annotations:
          summary: "The newest {{ $labels.study }} models are not served. The log says why."

      - alert: CuspidOverloaded
        expr: sum without (model, version) (nv_inference_pending_request_count) > 32
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Requests queue at {{ $labels.instance }}. Send fewer at once, or add a server."

      - alert: CuspidCertificateExpiring
        expr: cuspid_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "Renew the {{ $labels.use }} certificate of {{ $labels.instance }} with cuspid certs."

      - alert: CuspidImagesWaiting
        expr: cuspid_station_longest_wait_seconds > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Images wait for analysis at {{ $labels.instance }}. Check its server."

      - alert: CuspidImageSetAside
        expr: cuspid_station_backlog{stage="set_aside"} > 0
        labels: {severity: warning}
        annotations:
          summary: "Try again or dismiss an image on the page of {{ $labels.instance }}."

      - alert: CuspidStationFault
        expr: cuspid_station_fault == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The page of {{ $labels.instance }} reports a fault in: {{ $labels.part }}."

      - alert: CuspidDiskLow
        expr: cuspid_station_disk_room_bytes < 2e9
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will soon refuse images. Free space, or lower keep_days."
