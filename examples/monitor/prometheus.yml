# Scrapes perch-monitor.service. Keep the interval no shorter than the monitor's own.
scrape_configs:
  - job_name: perch
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9466"]
