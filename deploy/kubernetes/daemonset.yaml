# This manifest has never been run on a cluster.
#
# Each node with the label ingestd=true needs its NICs bound to vfio-pci, and its
# own /etc/ingestd/ingestd.yaml with "metrics: :9464" and no cores: the kubelet's
# static CPU policy gives the pod its CPUs. Readers mount the node's /dev/shm/mxl.
#
# For NMOS, uncomment hostNetwork and give each node's config an nmos section that
# listens on that node's own address. Controllers must reach that address, "allow"
# must see theirs, and mDNS does not cross the pod network.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ingestd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ingestd}
  # A restart interrupts video, so the operator picks the moment.
  updateStrategy: {type: OnDelete}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ingestd}
    spec:
      nodeSelector: {ingestd: "true"}
      #hostNetwork: true
      automountServiceAccountToken: false
      containers:
        - name: ingestd
          image: ingestd # as pushed to your registry
          args: [run, --keep-going, --config, /etc/ingestd/ingestd.yaml]
          # A device plugin for VFIO would do with CAP_IPC_LOCK alone.
          securityContext: {privileged: true}
          resources:
            # The rings count as the pod's memory: "ingestd check" gives their size.
            limits: {cpu: "2", memory: 4Gi, hugepages-2Mi: 512Mi}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 3
          volumeMounts:
            - {name: config, mountPath: /etc/ingestd, readOnly: true}
            - {name: domain, mountPath: /dev/shm/mxl}
            - {name: runtime, mountPath: /run/ingestd}
            - {name: state, mountPath: /var/lib/ingestd}
            - {name: vfio, mountPath: /dev/vfio}
      volumes:
        - {name: config, hostPath: {path: /etc/ingestd, type: Directory}}
        - {name: domain, hostPath: {path: /dev/shm/mxl, type: DirectoryOrCreate}}
        - {name: runtime, hostPath: {path: /run/ingestd, type: DirectoryOrCreate}}
        # The stored connections and the NMOS node's id must outlive the pod.
        - {name: state, hostPath: {path: /var/lib/ingestd, type: DirectoryOrCreate}}
        - {name: vfio, hostPath: {path: /dev/vfio, type: Directory}}
