---
firewall_members: "{{ ansible_play_hosts_all | map('extract', hostvars, 'site_address') | list + firewall_guests }}"
firewall_unit: heddle-firewall-{{ firewall_name }}.service
