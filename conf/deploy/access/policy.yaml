# A dry run takes the right to create pods, which RBAC cannot narrow. This policy does: outside its
# own namespace, provreq can create no pod that is stored. Install it with rbac.yaml, never without.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: provreq-dry-runs-only
  labels:
    # It judges no user's pod, so it is no reason to try one.
    provreq.x-k8s.io/skip-dry-run: "true"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: by-provreq
      expression: request.userInfo.username == "system:serviceaccount:provreq-system:provreq"
  validations:
    - expression: request.dryRun || request.namespace == "provreq-system"
      reason: Forbidden
      message: outside its own namespace, provreq may create pods only in a dry run
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: provreq-dry-runs-only
spec:
  policyName: provreq-dry-runs-only
  validationActions: [Deny]
