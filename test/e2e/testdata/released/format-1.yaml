apiVersion: v1
items:
- apiVersion: v1
  data:
    record: |
      {"format":1,"generation":3,"file":"cluster_name: Kept Sample\nframework: none\nhead_node_type: head\nprovider:\n  volumes:\n    data: {storage_class: none, size: 1Gi}\n  companions:\n    redis: {preset: redis}\navailable_node_types:\n  head: {node_config: {image: busybox}}\n  cpu: {max_workers: 2, node_config: {image: busybox, cpu: 1}}\n  slice: {max_workers: 1, hosts: 2, node_config: {image: busybox}}\n  stuck: {max_workers: 1, priority: -1, node_config: {image: busybox, node_selector: {pool: none}}}\n","pins":{"cpu":{"min":2,"max":2},"slice":{"min":1,"max":1},"stuck":{"min":1,"max":1}},"request":[{"resources":{"GPU":1},"count":1}]}
  kind: ConfigMap
  metadata:
    annotations:
      podscale.io/checked: nhblfuphg5
      podscale.io/kinds: deployments.apps,pods,services,persistentvolumeclaims,leases.coordination.k8s.io,configmaps
      podscale.io/tended: 5o5enbumft
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/component: record
    name: podscale-kept-sample-77n6j794j2-record
- apiVersion: v1
  data:
    status: '{"cluster":"Kept Sample","framework":"none","generation":3,"leader":"autoscaler/somewhere/30537-7loj","autoscaling":true,"settled":true,"head":{"id":"kept-sample-head-pirpb26a52","type":"head","state":"running","ready":true},"types":[{"name":"cpu","min":2,"max":2,"pinned":true,"wanted":2,"pending":0,"running":2,"idle":2,"draining":0},{"name":"slice","min":1,"max":1,"pinned":true,"wanted":1,"pending":0,"running":1,"idle":1,"draining":0},{"name":"stuck","min":1,"max":1,"pinned":true,"wanted":1,"pending":1,"running":0,"idle":0,"draining":0}],"demand":[{"source":"request","shape":"{GPU:
      1}","count":1}],"reasons":[{"code":"unschedulable","type":"stuck","message":"1
      node unschedulable: 0/1 nodes are available: 1 node(s) didn''t match Pod''s
      node affinity/selector. no new claims to deallocate, preemption: 0/1 nodes are
      available: 1 Preemption is not helpful for scheduling."},{"code":"fits-no-type","message":"demand
      for 1 × {GPU: 1} (request) fits no type: no worker type has {GPU: 1}","source":"request"}],"losses":[{"node":"kept-sample-slice-bl81dsb6ks","type":"slice","code":"deleted","message":"node
      kept-sample-slice-bl81dsb6ks was deleted from outside: preempted, or removed
      by hand","at":"2026-12-25T09:41:14Z"}]}'
  kind: ConfigMap
  metadata:
    annotations:
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/component: status
    name: podscale-kept-sample-77n6j794j2-status
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/component: lock
    name: podscale-kept-sample-77n6j794j2-lock
  spec:
    acquireTime: "2026-12-25T09:41:13.478030Z"
    holderIdentity: ""
    leaseDurationSeconds: 15
    leaseTransitions: 3
    renewTime: "2026-12-25T09:41:14.513168Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      podscale.io/main-container: main
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
      tag.podscale.io/rhi5e53ao8: '["note","a b/c:d"]'
    labels:
      note: a-b-c-d-68cnppc1au
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/node-type: cpu
      podscale.io/request: lwnckevgw3longwv
      podscale.io/revision: 0f00546c891d
      podscale.io/role: worker
    name: kept-sample-cpu-a7p2q7i8ff
  spec:
    containers:
    - env:
      - name: PODSCALE_NODE_ID
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      - name: PODSCALE_NODE_IP
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: status.podIP
      - name: PODSCALE_CLUSTER
        value: Kept Sample
      - name: PODSCALE_HEAD_ADDRESS
        value: kept-sample-77n6j794j2-head
      - name: PODSCALE_NODE_TYPE
        value: cpu
      - name: REDIS_HOST
        value: kept-sample-77n6j794j2-redis
      - name: REDIS_PORT
        value: "6379"
      image: busybox
      imagePullPolicy: Always
      name: main
      resources:
        limits:
          cpu: "1"
        requests:
          cpu: "1"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-xfnvj
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: simulated
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-xfnvj
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      podscale.io/main-container: main
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/node-type: cpu
      podscale.io/request: lwnckevgw3longwv
      podscale.io/revision: 0f00546c891d
      podscale.io/role: worker
    name: kept-sample-cpu-l8bn5onijj
  spec:
    containers:
    - env:
      - name: PODSCALE_NODE_ID
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      - name: PODSCALE_NODE_IP
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: status.podIP
      - name: PODSCALE_CLUSTER
        value: Kept Sample
      - name: PODSCALE_HEAD_ADDRESS
        value: kept-sample-77n6j794j2-head
      - name: PODSCALE_NODE_TYPE
        value: cpu
      - name: REDIS_HOST
        value: kept-sample-77n6j794j2-redis
      - name: REDIS_PORT
        value: "6379"
      image: busybox
      imagePullPolicy: Always
      name: main
      resources:
        limits:
          cpu: "1"
        requests:
          cpu: "1"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-fpdfv
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: simulated
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-fpdfv
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      podscale.io/main-container: main
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/node-type: head
      podscale.io/request: cimcnfhg3upfpbaj
      podscale.io/revision: 55f078fa520f
      podscale.io/role: head
    name: kept-sample-head-pirpb26a52
  spec:
    containers:
    - env:
      - name: PODSCALE_NODE_ID
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      - name: PODSCALE_NODE_IP
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: status.podIP
      - name: PODSCALE_CLUSTER
        value: Kept Sample
      - name: PODSCALE_HEAD_ADDRESS
        value: kept-sample-77n6j794j2-head
      - name: PODSCALE_NODE_TYPE
        value: head
      - name: REDIS_HOST
        value: kept-sample-77n6j794j2-redis
      - name: REDIS_PORT
        value: "6379"
      image: busybox
      imagePullPolicy: Always
      name: main
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-q2qmr
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: simulated
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-q2qmr
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      podscale.io/main-container: main
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/host: "0"
      podscale.io/node-type: slice
      podscale.io/request: eddnmprroxok2icu
      podscale.io/revision: a1759000ff70
      podscale.io/role: worker
      podscale.io/slice: te3blnqbdn
    name: kept-sample-slice-0t3bck5ogj
  spec:
    containers:
    - env:
      - name: PODSCALE_NODE_ID
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      - name: PODSCALE_NODE_IP
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: status.podIP
      - name: PODSCALE_SLICE
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.labels['podscale.io/slice']
      - name: PODSCALE_HOST_INDEX
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.labels['podscale.io/host']
      - name: PODSCALE_CLUSTER
        value: Kept Sample
      - name: PODSCALE_HEAD_ADDRESS
        value: kept-sample-77n6j794j2-head
      - name: PODSCALE_NODE_TYPE
        value: slice
      - name: REDIS_HOST
        value: kept-sample-77n6j794j2-redis
      - name: REDIS_PORT
        value: "6379"
      image: busybox
      imagePullPolicy: Always
      name: main
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-vrhxv
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: simulated
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-vrhxv
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      podscale.io/main-container: main
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/host: "1"
      podscale.io/node-type: slice
      podscale.io/request: eddnmprroxok2icu
      podscale.io/revision: a1759000ff70
      podscale.io/role: worker
      podscale.io/slice: te3blnqbdn
    name: kept-sample-slice-omf63k79k2
  spec:
    containers:
    - env:
      - name: PODSCALE_NODE_ID
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      - name: PODSCALE_NODE_IP
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: status.podIP
      - name: PODSCALE_SLICE
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.labels['podscale.io/slice']
      - name: PODSCALE_HOST_INDEX
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.labels['podscale.io/host']
      - name: PODSCALE_CLUSTER
        value: Kept Sample
      - name: PODSCALE_HEAD_ADDRESS
        value: kept-sample-77n6j794j2-head
      - name: PODSCALE_NODE_TYPE
        value: slice
      - name: REDIS_HOST
        value: kept-sample-77n6j794j2-redis
      - name: REDIS_PORT
        value: "6379"
      image: busybox
      imagePullPolicy: Always
      name: main
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-pfbkl
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: simulated
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-pfbkl
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      podscale.io/main-container: main
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/node-type: stuck
      podscale.io/request: x64rmjxkxgdsf5sv
      podscale.io/revision: c5fba6f04c91
      podscale.io/role: worker
    name: kept-sample-stuck-butt3ao2b0
  spec:
    containers:
    - env:
      - name: PODSCALE_NODE_ID
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      - name: PODSCALE_NODE_IP
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: status.podIP
      - name: PODSCALE_CLUSTER
        value: Kept Sample
      - name: PODSCALE_HEAD_ADDRESS
        value: kept-sample-77n6j794j2-head
      - name: PODSCALE_NODE_TYPE
        value: stuck
      - name: REDIS_HOST
        value: kept-sample-77n6j794j2-redis
      - name: REDIS_PORT
        value: "6379"
      image: busybox
      imagePullPolicy: Always
      name: main
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-lxqgw
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeSelector:
      pool: none
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-lxqgw
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      podscale.io/applied: g383etd9ko
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/component: head
    name: kept-sample-77n6j794j2-head
  spec:
    clusterIP: None
    clusterIPs:
    - None
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    selector:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/role: head
    sessionAffinity: None
    type: ClusterIP
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      podscale.io/applied: q8cl53u2vp
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/companion: redis
      podscale.io/component: companion
    name: kept-sample-77n6j794j2-redis
  spec:
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: port-6379
      port: 6379
      protocol: TCP
      targetPort: 6379
    selector:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/companion: redis
    sessionAffinity: None
    type: ClusterIP
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "1"
      podscale.io/applied: h3piu5kr56
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/companion: redis
      podscale.io/component: companion
    name: kept-sample-77n6j794j2-redis
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 1
    selector:
      matchLabels:
        podscale.io/cluster: kept-sample-77n6j794j2
        podscale.io/companion: redis
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        annotations:
          podscale.io/main-container: main
          podscale.io/template: juin6os5sp
        labels:
          podscale.io/cluster: kept-sample-77n6j794j2
          podscale.io/companion: redis
          podscale.io/component: companion
      spec:
        containers:
        - args:
          - redis-server
          - --port
          - "6379"
          - --protected-mode
          - "no"
          - --save
          - ""
          env:
          - name: PODSCALE_CLUSTER
            value: Kept Sample
          - name: PODSCALE_HEAD_ADDRESS
            value: kept-sample-77n6j794j2-head
          image: redis:8.8
          imagePullPolicy: IfNotPresent
          name: main
          ports:
          - containerPort: 6379
            name: port-6379
            protocol: TCP
          readinessProbe:
            failureThreshold: 30
            periodSeconds: 1
            successThreshold: 1
            tcpSocket:
              port: 6379
            timeoutSeconds: 5
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      podscale.io/applied: q09997qkll
      tag.podscale.io/39f57oqj7l: '["podscale.io/cluster","Kept Sample"]'
    labels:
      podscale.io/cluster: kept-sample-77n6j794j2
      podscale.io/component: data
    name: podscale-kept-sample-77n6j794j2-volume-data
  spec:
    accessModes:
    - ReadWriteMany
    resources:
      requests:
        storage: 1Gi
    storageClassName: none
    volumeMode: Filesystem
kind: List

