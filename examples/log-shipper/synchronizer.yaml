apiVersion: auto.gke.io/v1
kind: AllowlistSynchronizer
metadata:
  name: log-shipper
spec:
  allowlistPaths:
    - log-shipper/*
