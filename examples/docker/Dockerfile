# From the top folder, after ./dev package:
#   docker build -f examples/docker/Dockerfile -t coppice-example .
FROM busybox
COPY build/dist/coppice /usr/local/bin/coppice
COPY examples/docker/leak.sh /srv/leak.sh
USER nobody
ENTRYPOINT ["coppice", "--recycle-at", "16M", "--set", "stop.timeout=8s", "--"]
CMD ["sh", "/srv/leak.sh"]
