apiVersion: v1
kind: ConfigMap
metadata:
  name: web-policy
data:
  coppice.toml: |
    [supervisor]
    socket = "/run/coppice/control.sock"
    state_dir = "/run/coppice/state"  # below the emptyDir, which anyone may write to
    cgroups = "off"                   # a pod's are read-only
    metrics = "0.0.0.0:9754"
    log_format = "json"

    [pool.web]
    command = "gunicorn app:application --workers 3 --bind 0.0.0.0:8080 --worker-tmp-dir /run/coppice"
    directory = "/srv/web"
    profile = "gunicorn"
    restart = "never"                 # if the master ends, so does the container,
    essential = true                  # with the master's status
    memory.recycle_at = "100M"
    memory.pool_max = "90%"           # of the container's limit
    stop.timeout = "35s"              # within terminationGracePeriodSeconds
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9754"
    spec:
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: web
          image: coppice-example:1
          command: [coppice, run, -c, /etc/coppice/coppice.toml]
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9754}
          resources:
            requests: {memory: 512Mi, cpu: 250m}
            limits: {memory: 512Mi}
          # Not `coppice status`, which fails while one worker is being replaced.
          readinessProbe:
            httpGet: {path: /, port: http}
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/coppice, readOnly: true}
            - {name: run, mountPath: /run/coppice}
      volumes:
        - name: policy
          configMap: {name: web-policy}
        - name: run
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: http}
