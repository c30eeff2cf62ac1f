---
swift_packages: [swift==2.38.3, eventlet==0.41.4]
# Objects are kept in its directory "disk". Mount a disk there first if the root file system is small.
swift_devices: /srv/node
