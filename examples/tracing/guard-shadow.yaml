# In the namespace shop, no container named web may open the path /etc/shadow.
apiVersion: cilium.io/v1alpha1
kind: TracingPolicyNamespaced
metadata:
  name: guard-shadow
  namespace: shop
spec:
  containerSelector:
    matchLabels: { name: web }
  kprobes:
    - call: security_file_open
      syscall: false
      args:
        - { index: 0, type: file }
      selectors:
        - matchArgs:
            - { index: 0, operator: Equal, values: [/etc/shadow] }
          matchActions:
            - { action: Override, argError: -13 }
