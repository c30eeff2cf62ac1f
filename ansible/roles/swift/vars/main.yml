---
swift_first: "{{ inventory_hostname == members_swift[0] }}"
swift_rings: {object: 6200, container: 6201, account: 6202}
# Jobs read through a proxy of their own, so that their long reads are isolated, and are not taken for users' slow ones.
swift_servers: "{{ swift_rings | combine({'proxy': 8080, 'batch-proxy': 8081} if swift_first else {}) }}"
swift_hash: "{{ lookup('password', site_state ~ '/swift-hash', chars=['ascii_letters', 'digits'], length=32) }}"
