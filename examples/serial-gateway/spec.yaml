cdiVersion: 1.2.0
kind: example.com/serial
devices:
  - name: all
    containerEdits:
      deviceCgroupRules:
        - { type: c, major: 188, minor: -1, permissions: rw } # ttyUSB
      # A rule makes no node, so a udev rule makes them in this folder.
      mounts:
        - { hostPath: /dev/usb-serial, containerPath: /host/dev, options: [rbind, ro] }
