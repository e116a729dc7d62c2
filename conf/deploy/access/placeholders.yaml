# Placeholder pods keep booked room: see docs/holds.md. provreq uses them once this class exists.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: provreq-placeholder
value: 1000000000
preemptionPolicy: Never
description: For provreq's placeholder pods alone. They evict nobody, and only system-critical pods evict them.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: provreq-hand-over
rules:
  # A booking's pod is read, then bound or labelled for the scheduler. The policy below limits both.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: provreq-hand-over
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: provreq-hand-over}
subjects:
  - {kind: ServiceAccount, name: provreq, namespace: provreq-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: provreq-placeholders
  namespace: provreq-system
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: provreq-placeholders
  namespace: provreq-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: provreq-placeholders}
subjects:
  - {kind: ServiceAccount, name: provreq, namespace: provreq-system}
---
# The namespace may lack a Pod Security label, so this asks for all that `restricted` does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: provreq-placeholders-only
  labels:
    provreq.x-k8s.io/skip-dry-run: "true"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE, DELETE], resources: [pods]}
  matchConditions:
    - name: by-provreq
      expression: |-
        request.userInfo.username == "system:serviceaccount:provreq-system:provreq" &&
        !request.dryRun
  variables:
    - name: pod
      expression: 'request.operation == "DELETE" ? oldObject : object'
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
  validations:
    - expression: |-
        "provreq.x-k8s.io/placeholder" in variables.pod.metadata.?labels.orValue({}) ||
        request.operation == "DELETE" &&
        oldObject.spec.?priorityClassName.orValue("") == "provreq-placeholder"
      reason: Forbidden
      message: provreq may create and delete only placeholder pods
    - expression: |-
        request.operation == "DELETE" ||
        !object.spec.?automountServiceAccountToken.orValue(true) &&
        object.spec.?serviceAccountName.orValue("default") == "default" &&
        object.spec.?volumes.orValue([]).all(v, has(v.emptyDir) || has(v.downwardAPI)) &&
        variables.containers.all(c, !has(c.envFrom) &&
          c.?env.orValue([]).all(e, !e.?valueFrom.?secretKeyRef.hasValue()))
      reason: Forbidden
      message: a placeholder pod may have no token, secret or volume
    - expression: |-
        request.operation == "DELETE" ||
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) &&
        !object.spec.?hostIPC.orValue(false) &&
        !object.metadata.?annotations.orValue({}).exists(k, k.contains("apparmor")) &&
        [object.spec.securityContext].all(s,
          s.?runAsNonRoot.orValue(false) && s.?runAsUser.orValue(1) != 0 &&
          s.?seccompProfile.?type.orValue("") == "RuntimeDefault" && !has(s.sysctls) &&
          !has(s.seLinuxOptions) && !has(s.appArmorProfile) && !has(s.windowsOptions)) &&
        variables.containers.all(c,
          c.?ports.orValue([]).all(p, !has(p.hostPort)) && !has(c.lifecycle) &&
          !has(c.livenessProbe) && !has(c.readinessProbe) && !has(c.startupProbe) &&
          has(c.securityContext) && [c.securityContext].all(s,
            !s.?allowPrivilegeEscalation.orValue(true) && !s.?privileged.orValue(false) &&
            "ALL" in s.?capabilities.?drop.orValue([]) && !has(s.capabilities.add) &&
            s.?runAsNonRoot.orValue(true) && s.?runAsUser.orValue(1) != 0 &&
            !has(s.seccompProfile) && !has(s.procMount) && !has(s.seLinuxOptions) &&
            !has(s.appArmorProfile) && !has(s.windowsOptions)))
      reason: Forbidden
      message: a placeholder pod must meet the Pod Security level restricted
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: provreq-placeholders-only
spec:
  policyName: provreq-placeholders-only
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: provreq-own-marks-only
  labels:
    provreq.x-k8s.io/skip-dry-run: "true"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [pods]}
      - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE], resources: [pods/binding]}
  matchConditions:
    - name: by-provreq
      expression: request.userInfo.username == "system:serviceaccount:provreq-system:provreq"
  variables:
    - name: binds
      expression: request.operation == "CREATE"
    # A Binding's labels and annotations are copied to the pod.
    - name: labels
      expression: |-
        [object.metadata.?labels.orValue({}),
         variables.binds ? dyn({}) : oldObject.metadata.?labels.orValue({})]
    - name: annotations
      expression: |-
        [object.metadata.?annotations.orValue({}),
         variables.binds ? dyn({}) : oldObject.metadata.?annotations.orValue({})]
  validations:
    - expression: |-
        variables.binds || object.spec == oldObject.spec &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      reason: Forbidden
      message: provreq may change only its own label and annotations on a pod
    # The API server itself adds the node's topology labels to a Binding.
    - expression: |-
        variables.labels.all(side, side.all(key,
          key == "provreq.x-k8s.io/admit" || variables.binds && key.startsWith("topology.k") ||
          variables.labels.all(other, key in other && other[key] == side[key])))
      reason: Forbidden
      message: provreq may change no label of a pod but provreq.x-k8s.io/admit
    - expression: |-
        variables.annotations.all(side, side.all(key,
          key.startsWith("provreq.x-k8s.io/") ||
          key == "scheduling.koordinator.sh/reservation-allocated" ||
          variables.annotations.all(other, key in other && other[key] == side[key])))
      reason: Forbidden
      message: provreq may change no annotation of a pod but its own
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: provreq-own-marks-only
spec:
  policyName: provreq-own-marks-only
  validationActions: [Deny]
---
# The class outranks every job, and its pods are not counted. So it is only for those who may bind
# any pod to any node anyway. The DaemonSet controller may, but it acts for users: its pods
# have owners.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: provreq-placeholder-class
  labels:
    provreq.x-k8s.io/skip-dry-run: "true"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: of-the-class
      expression: object.spec.?priorityClassName.orValue("") == "provreq-placeholder"
  validations:
    - expression: |-
        request.namespace == "provreq-system" ||
        !has(object.metadata.ownerReferences) &&
        authorizer.group("").resource("pods").subresource("binding").check("create").allowed()
      reason: Forbidden
      message: the PriorityClass provreq-placeholder is for provreq's placeholder pods alone
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: provreq-placeholder-class
spec:
  policyName: provreq-placeholder-class
  validationActions: [Deny]
