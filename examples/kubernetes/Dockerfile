FROM debian:12-slim
RUN apt-get update && apt-get install -y --no-install-recommends gunicorn \
    && rm -rf /var/lib/apt/lists/*
# The static binary, from `./dev package`.
COPY coppice /usr/local/bin/coppice
COPY app.py /srv/web/
ENTRYPOINT ["coppice", "run"]
