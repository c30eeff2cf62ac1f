---
- name: Lease the nodes
  ansible.builtin.command:
    argv:
      - openstack
      - reservation
      - lease
      - create
      - --reservation
      - min={{ chameleon_nodes }},max={{ chameleon_nodes }},resource_type=physical:host,resource_properties=["=","$node_type","{{ chameleon_node_type }}"]
      - --end-date
      - "{{ '%Y-%m-%d %H:%M' | strftime(now().timestamp() + chameleon_hours | float * 3600, utc=true) }}"
      - "{{ chameleon_name }}"
  changed_when: true

- name: Wait for the lease to start
  ansible.builtin.command: openstack reservation lease show -f json {{ chameleon_name }}
  register: chameleon_lease
  until: chameleon_lease.stdout is search('"status":\s*"(ACTIVE|ERROR)"')
  failed_when: chameleon_lease.stdout is not search('"status":\s*"ACTIVE"')
  retries: 30
  delay: "{{ chameleon_poll_seconds }}"
  changed_when: false

# The hint takes the reservation's id, and not the lease's. The client prints a lease's one reservation as JSON within JSON.
- name: Boot them
  ansible.builtin.command: >-
    openstack server create --flavor baremetal --image {{ chameleon_image | quote }} --key-name {{ chameleon_key | quote }}
    --network {{ chameleon_network | quote }} --hint reservation={{ ((chameleon_lease.stdout | from_json).reservations | from_json).id | quote }}
    {{ chameleon_name }}-{{ item }}
  loop: "{{ range(1, chameleon_nodes | int + 1) | list }}"
  changed_when: true

- name: Wait for them
  ansible.builtin.command: openstack server list -f json --name ^{{ chameleon_name }}- --sort-column Name
  register: chameleon_servers
  until: chameleon_servers.rc == 0 and 'BUILD' not in chameleon_servers.stdout
  failed_when: chameleon_servers.stdout | regex_findall('"ACTIVE"') | length != chameleon_nodes | int
  retries: 120
  delay: "{{ chameleon_poll_seconds }}"
  changed_when: false

- name: Take a public address
  ansible.builtin.command: openstack floating ip create -f value -c floating_ip_address --tag {{ chameleon_name }} public
  register: chameleon_address
  changed_when: true

- name: Give it to the first node
  ansible.builtin.command: openstack server add floating ip {{ chameleon_name }}-1 {{ chameleon_address.stdout | quote }}
  changed_when: true

- name: Write the inventory
  ansible.builtin.template: {src: inventory.yml.j2, dest: "{{ chameleon_dir }}/inventory.yml", mode: "0600"}

# The next lease's machines may have these addresses.
- name: Forget the keys of earlier machines
  ansible.builtin.file: {path: "{{ chameleon_dir }}/known_hosts", state: absent}
