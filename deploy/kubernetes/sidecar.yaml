# The agent added by hand, for a cluster that allows no mutating webhook. It
# assumes the release "outrigger" in the namespace "outrigger". First give your
# namespace the collector's CA, which is not secret:
#
#   kubectl -n outrigger get secret outrigger-collector-tls -o jsonpath='{.data.ca\.crt}' | base64 -d > ca.crt
#   kubectl create configmap outrigger-collector-ca --from-file=ca.crt
apiVersion: v1
kind: Pod
metadata:
  name: example
spec:
  initContainers:
    - name: outrigger-agent
      image: localhost/outrigger-agent:dev
      restartPolicy: Always # starts before the application, and stops after it
      args:
        - --collector=outrigger-collector.outrigger.svc:4317
        - --collector-ca=/var/run/outrigger/identity/ca.crt
        - --token-file=/var/run/outrigger/identity/token
        - --dir=/var/lib/outrigger
        - --trust-dir=/var/run/outrigger/trust
        - --admin=:7482
        - --startup-wait=10s
        - --spool-size=512MiB
        - --ephemeral # leave out if outrigger-state is a persistent volume
        - --trust-helper
      ports:
        - {name: outrigger-admin, containerPort: 7482}
      startupProbe:
        httpGet: {path: /startupz, port: 7482}
        periodSeconds: 1
        failureThreshold: 120
      livenessProbe:
        httpGet: {path: /healthz, port: 7482}
        timeoutSeconds: 5
      resources:
        requests: {cpu: 10m, memory: 48Mi}
        limits: {memory: 256Mi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 7480
        runAsGroup: 7480
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: outrigger-state, mountPath: /var/lib/outrigger}
        - {name: outrigger-trust, mountPath: /var/run/outrigger/trust}
        - {name: outrigger-identity, mountPath: /var/run/outrigger/identity, readOnly: true}
    # SSL_CERT_FILE replaces the image's roots, so this adds them to that file. Have one for each image.
    - name: outrigger-roots-0
      image: buildpack-deps:curl
      command: [/var/run/outrigger/trust/outrigger-agent, roots, /var/run/outrigger/trust]
      workingDir: /
      securityContext:
        runAsNonRoot: true
        runAsUser: 7480
        runAsGroup: 7480
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: outrigger-trust, mountPath: /var/run/outrigger/trust}
  containers:
    - name: app
      image: buildpack-deps:curl
      command: [sleep, infinity]
      env: # docs/clients.md lists the variables that other clients read
        - {name: http_proxy, value: "http://127.0.0.1:7480"}
        - {name: https_proxy, value: "http://127.0.0.1:7480"}
        - {name: no_proxy, value: "localhost,127.0.0.1,.svc,.cluster.local,169.254.169.254,$(KUBERNETES_SERVICE_HOST)"}
        - {name: SSL_CERT_FILE, value: /var/run/outrigger/trust/ca-bundle.pem}
      volumeMounts:
        - {name: outrigger-trust, mountPath: /var/run/outrigger/trust, readOnly: true}
  volumes:
    - {name: outrigger-state, emptyDir: {}}
    - {name: outrigger-trust, emptyDir: {}}
    - name: outrigger-identity
      projected:
        sources:
          - serviceAccountToken: {audience: outrigger, expirationSeconds: 3600, path: token}
          - configMap: {name: outrigger-collector-ca}
