# With compose.yaml: engines are built and checked at the first start, and kept in `cache`.
services:
  server:
    environment:
      CUSPID_TARGET: tensorrt
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
