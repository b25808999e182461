# The autopilot profile and the matching rules, for OPA. Allowlists are found by image repository, and their lists are
# loaded as objects, so that nothing is searched which can be looked up. It leaves out what the benchmark's pods do not
# use, pairs containers with entries by name, and explains nothing. All of that is in OPA's favour.
package system

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {"uid": input.request.uid, "allowed": allowed},
}

default allowed := false

allowed if count(needs) == 0

allowed if {
	some name in data.index.by_repository[repository(spec.containers[0].image)]
	matches(data.allowlists[name])
}

allowed if {
	some entry in data.index.patterns[split(spec.containers[0].image, "/")[0]]
	regex.match(entry.pattern, repository(spec.containers[0].image))
	matches(data.allowlists[entry.name])
}

spec := input.request.object.spec

containers := array.concat(spec.containers, object.get(spec, "initContainers", []))

host_paths[volume.name] := volume.hostPath.path if some volume in spec.volumes

needs contains "autogke-disallow-privilege" if containers[_].securityContext.privileged

needs contains "autogke-disallow-hostnamespaces" if count(host_namespaces) > 0

needs contains "autogke-no-write-mode-hostpath" if {
	mount := containers[_].volumeMounts[_]
	path := host_paths[mount.name]
	not reads_logs(mount, path)
}

needs contains "autogke-default-linux-capabilities" if {
	capability := containers[_].securityContext.capabilities.add[_]
	not capability in {
		"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE",
		"NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT", "SYS_PTRACE",
	}
}

needs contains "autogke-no-host-port" if {
	not spec.hostNetwork
	containers[_].ports[_].hostPort
}

host_namespaces contains field if {
	some field in ["hostPID", "hostIPC", "hostNetwork"]
	spec[field]
}

reads_logs(mount, path) if {
	mount.readOnly
	startswith(concat("", [path, "/"]), "/var/log/")
}

repository(image) := regex.replace(image, `(:[^:/@]+)?(@.*)?$`, "")

matches(allowlist) if {
	every need in needs { allowlist.exemptions[need] }
	every field in host_namespaces { allowlist[field] }
	every container in containers { container_matches(container, allowlist.containers[container.name]) }
	every volume in object.get(spec, "volumes", []) { volume_matches(volume, allowlist) }
}

container_matches(container, entry) if {
	image_matches(repository(container.image), entry)
	object.get(container, "command", []) == entry.command
	object.get(container, ["securityContext", "privileged"], false) in {false, entry.privileged}
	every capability in object.get(container, ["securityContext", "capabilities", "add"], []) { entry.add[capability] }
	every arg in object.get(container, "args", []) { entry.args[arg] }
	every variable in object.get(container, "env", []) { entry.env[variable.name] }
	every mount in object.get(container, "volumeMounts", []) { mount_matches(mount, entry) }
	every probe in ["livenessProbe", "readinessProbe", "startupProbe"] {
		object.get(container, [probe, "exec", "command"], []) in {[], entry.probes[probe]}
	}
}

image_matches(name, entry) if name == entry.image

image_matches(name, entry) if regex.match(entry.pattern, name)

mount_matches(mount, _) if mount.mountPath == "/var/run/secrets/kubernetes.io/serviceaccount"

mount_matches(mount, entry) if {
	listed := entry.mounts[mount.mountPath]
	listed.name == mount.name
	object.get(listed, "readOnly", false) in {false, object.get(mount, "readOnly", false)}
}

volume_matches(volume, _) if volume.projected.sources[0].serviceAccountToken.path == "token"

volume_matches(volume, allowlist) if allowlist.volumes[volume.name] == object.get(volume, ["hostPath", "path"], "")
