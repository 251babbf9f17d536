#!/bin/sh
# The daily job: refit once a week, then correct the newest run into forecast.csv and forecast_daily.csv.
set -eu
cd "$(dirname "$0")"
exec >/dev/null  # cron then sends mail only for a warning or an error

# A failed refit leaves the previous model in place, so the forecast still goes out.
status=0
if [ -z "$(find fitted/model.nc -mtime -7 2>/dev/null)" ]; then
  downscale fit --config daily.toml --out fitted || status=$?
fi
downscale predict --config daily.toml --out forecast.csv
exit "$status"
