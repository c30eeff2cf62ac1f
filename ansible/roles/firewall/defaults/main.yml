---
# Addresses or networks, besides the members', that may reach the ports.
firewall_guests: []
firewall_udp: []
