import { podSpecFields } from "../workload/pod-fields.ts";

/** Those that are privileges, or that a policy goes through to reach one. */
const onTheWay = /^(containers|initContainers|securityContext|volumes|host(IPC|Network|PID))$/;

const ofContainers = String.raw`args command containerPort env envFrom hostIP image imagePullPolicy lifecycle limits
  mountPath mountPropagation \w+Probe requests stdin subPath tty volumeDevices volumeMounts workingDir`;
const ofSecurityContexts = String.raw`gmsaCredentialSpec\w* seLinuxChangePolicy supplementalGroups\w*`;
const ofVolumes = `awsElasticBlockStore azureDisk azureFile cephfs cinder configMap csi downwardAPI fc flocker
  gcePersistentDisk gitRepo glusterfs iscsi nfs persistentVolumeClaim portworxVolume projected rbd secret vsphereVolume`;

const names = [
  ...[...podSpecFields].filter((name) => !onTheWay.test(name)),
  ...`labels ownerReferences ${ofContainers} ${ofSecurityContexts} ${ofVolumes}`.split(/\s+/),
];
const otherField = new RegExp(String.raw`\b(${names.join("|")})\b`);

/** Whether a policy's source mentions a field of a pod that Hallpass asks no pass for. */
export function mentionsOtherField(source: string): boolean {
  return otherField.test(source) || (/\bannotations\b/.test(source) && !/appArmor|seccomp/i.test(source));
}
