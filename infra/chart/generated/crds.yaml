# Do not edit. To write it afresh: npx tsx infra/chart/source/write.ts
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadallowlists.auto.gke.io
  labels:
    app.kubernetes.io/managed-by: hallpass
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: auto.gke.io
  scope: Cluster
  names:
    kind: WorkloadAllowlist
    listKind: WorkloadAllowlistList
    singular: workloadallowlist
    plural: workloadallowlists
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            minGKEVersion:
              description: Kept for GKE. Hallpass does not enforce it.
              type: string
            exemptions:
              description: The constraints that a matching workload may break.
              type: array
              items:
                type: string
            matchingCriteria:
              type: object
              properties:
                hostIPC:
                  type: boolean
                hostNetwork:
                  type: boolean
                hostPID:
                  type: boolean
                hostUsers:
                  type: boolean
                securityContext:
                  type: object
                  properties:
                    appArmorProfile:
                      type: object
                      properties:
                        type:
                          type: string
                          enum:
                            - RuntimeDefault
                            - Localhost
                            - Unconfined
                        localhostProfile:
                          type: string
                        localHostProfile:
                          description: Another spelling of localhostProfile.
                          type: string
                      required:
                        - type
                    fsGroupChangePolicy:
                      type: string
                      enum:
                        - OnRootMismatch
                        - Always
                initContainers:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                      image:
                        description: A repository, a reference or a pattern.
                        type: string
                        minLength: 1
                      command:
                        description: The container's command must be equal.
                        type: array
                        items:
                          type: string
                      args:
                        description: Each of the container's arguments must match one of these.
                        type: array
                        items:
                          type: string
                      env:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            value:
                              type: string
                          required:
                            - name
                      envFrom:
                        type: array
                        items:
                          type: object
                          properties:
                            configMapRef:
                              type: object
                              properties:
                                name:
                                  description: Without one, it admits nothing.
                                  type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  description: Without one, it admits nothing.
                                  type: string
                      lifecycle:
                        type: object
                        properties:
                          postStart:
                            type: object
                            properties:
                              exec:
                                type: object
                                properties:
                                  command:
                                    type: array
                                    items:
                                      type: string
                          preStop:
                            type: object
                            properties:
                              exec:
                                type: object
                                properties:
                                  command:
                                    type: array
                                    items:
                                      type: string
                      livenessProbe:
                        type: object
                        properties:
                          exec:
                            type: object
                            properties:
                              command:
                                type: array
                                items:
                                  type: string
                      readinessProbe:
                        type: object
                        properties:
                          exec:
                            type: object
                            properties:
                              command:
                                type: array
                                items:
                                  type: string
                      startupProbe:
                        type: object
                        properties:
                          exec:
                            type: object
                            properties:
                              command:
                                type: array
                                items:
                                  type: string
                      securityContext:
                        type: object
                        properties:
                          privileged:
                            type: boolean
                          capabilities:
                            type: object
                            properties:
                              add:
                                type: array
                                items:
                                  type: string
                              drop:
                                type: array
                                items:
                                  type: string
                          appArmorProfile:
                            type: object
                            properties:
                              type:
                                type: string
                                enum:
                                  - RuntimeDefault
                                  - Localhost
                                  - Unconfined
                              localhostProfile:
                                type: string
                              localHostProfile:
                                description: Another spelling of localhostProfile.
                                type: string
                            required:
                              - type
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            mountPath:
                              type: string
                              minLength: 1
                            readOnly:
                              type: boolean
                            subPath:
                              type: string
                          required:
                            - name
                            - mountPath
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            devicePath:
                              type: string
                              minLength: 1
                          required:
                            - name
                            - devicePath
                    required:
                      - name
                containers:
                  description: Only a sidecar allowlist may leave it out.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                      image:
                        description: A repository, a reference or a pattern.
                        type: string
                        minLength: 1
                      command:
                        description: The container's command must be equal.
                        type: array
                        items:
                          type: string
                      args:
                        description: Each of the container's arguments must match one of these.
                        type: array
                        items:
                          type: string
                      env:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            value:
                              type: string
                          required:
                            - name
                      envFrom:
                        type: array
                        items:
                          type: object
                          properties:
                            configMapRef:
                              type: object
                              properties:
                                name:
                                  description: Without one, it admits nothing.
                                  type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  description: Without one, it admits nothing.
                                  type: string
                      lifecycle:
                        type: object
                        properties:
                          postStart:
                            type: object
                            properties:
                              exec:
                                type: object
                                properties:
                                  command:
                                    type: array
                                    items:
                                      type: string
                          preStop:
                            type: object
                            properties:
                              exec:
                                type: object
                                properties:
                                  command:
                                    type: array
                                    items:
                                      type: string
                      livenessProbe:
                        type: object
                        properties:
                          exec:
                            type: object
                            properties:
                              command:
                                type: array
                                items:
                                  type: string
                      readinessProbe:
                        type: object
                        properties:
                          exec:
                            type: object
                            properties:
                              command:
                                type: array
                                items:
                                  type: string
                      startupProbe:
                        type: object
                        properties:
                          exec:
                            type: object
                            properties:
                              command:
                                type: array
                                items:
                                  type: string
                      securityContext:
                        type: object
                        properties:
                          privileged:
                            type: boolean
                          capabilities:
                            type: object
                            properties:
                              add:
                                type: array
                                items:
                                  type: string
                              drop:
                                type: array
                                items:
                                  type: string
                          appArmorProfile:
                            type: object
                            properties:
                              type:
                                type: string
                                enum:
                                  - RuntimeDefault
                                  - Localhost
                                  - Unconfined
                              localhostProfile:
                                type: string
                              localHostProfile:
                                description: Another spelling of localhostProfile.
                                type: string
                            required:
                              - type
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            mountPath:
                              type: string
                              minLength: 1
                            readOnly:
                              type: boolean
                            subPath:
                              type: string
                          required:
                            - name
                            - mountPath
                      volumeDevices:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            devicePath:
                              type: string
                              minLength: 1
                          required:
                            - name
                            - devicePath
                    required:
                      - name
                volumes:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                      hostPath:
                        type: object
                        properties:
                          path:
                            type: string
                            minLength: 1
                        required:
                          - path
                      configMap:
                        type: object
                        properties:
                          name:
                            type: string
                          defaultMode:
                            type: integer
                            minimum: -2147483648
                            maximum: 2147483647
                      nfs:
                        type: object
                        properties:
                          path:
                            type: string
                            minLength: 1
                          readOnly:
                            type: boolean
                        required:
                          - path
                      persistentVolumeClaim:
                        type: object
                        properties:
                          readOnly:
                            type: boolean
                      gcePersistentDisk:
                        type: object
                        properties:
                          fsType:
                            type: string
                          partition:
                            type: integer
                            minimum: -2147483648
                            maximum: 2147483647
                          pdName:
                            description: Accepted, and not compared.
                            type: string
                          readOnly:
                            type: boolean
                    required:
                      - name
              description: The most that a matching pod may ask for.
            containerImageDigests:
              description: Digests by which a container's image matches, from any repository.
              type: array
              items:
                type: object
                properties:
                  containerName:
                    type: string
                    minLength: 1
                  imageDigests:
                    type: array
                    items:
                      type: string
                      pattern: ^(sha256:)?[0-9a-fA-F]{64}$
                required:
                  - containerName
                  - imageDigests
          required:
            - matchingCriteria
      additionalPrinterColumns:
        - name: Source
          type: string
          jsonPath: .metadata.annotations.sync\.hallpass\.io/source
        - name: Path
          type: string
          jsonPath: .metadata.annotations.sync\.hallpass\.io/path
        - name: Reason
          type: string
          jsonPath: .metadata.annotations.hallpass\.io/reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: allowlistsynchronizers.auto.gke.io
  labels:
    app.kubernetes.io/managed-by: hallpass
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: auto.gke.io
  scope: Cluster
  names:
    kind: AllowlistSynchronizer
    listKind: AllowlistSynchronizerList
    singular: allowlistsynchronizer
    plural: allowlistsynchronizers
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                allowlistPaths:
                  type: array
                  items:
                    type: string
                  description: Files, or dir/* for everything below a folder.
                bucketName:
                  description: The bucket of paths that name none. Without it, the default source.
                  type: string
                projectNumber:
                  description: Kept for GKE. Hallpass does not use it.
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
              required:
                - allowlistPaths
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                        minimum: -9007199254740991
                        maximum: 9007199254740991
                      lastTransitionTime:
                        type: string
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                lastSyncAttempt:
                  type: string
                managedAllowlistStatus:
                  type: array
                  items:
                    type: object
                    properties:
                      filePath:
                        type: string
                      generation:
                        type: integer
                        minimum: -9007199254740991
                        maximum: 9007199254740991
                        description: Rises by one with each update of the synchronizer or the file.
                      phase:
                        type: string
                        enum:
                          - Installed
                          - Failed
                          - Stale
                      lastError:
                        type: string
                      lastSuccessfulSync:
                        type: string
                      revision:
                        description: Identifies the upload that this status describes.
                        type: string
                    required:
                      - filePath
                      - generation
                      - phase
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
