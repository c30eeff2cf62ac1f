---
# chameleon_key, the name of a key pair, must be given. The directory gets the lease's name, the inventory and the results.
chameleon_dir: "{{ lookup('env', 'PWD') }}/chameleon"
chameleon_node_type: compute_skylake
chameleon_nodes: 4
chameleon_swift_nodes: 1
chameleon_hours: 6
chameleon_image: CC-Ubuntu24.04
chameleon_network: sharednet1
chameleon_poll_seconds: 20
