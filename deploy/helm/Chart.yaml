apiVersion: v2
name: cuspid
description: Replicas of Cuspid's Triton server, with mutual TLS, scaled on queue time
version: 1.0.0
