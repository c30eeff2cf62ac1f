---
- name: Issue those that are missing, on the control machine
  delegate_to: localhost
  become: false
  run_once: true # noqa: run-once[task]
  block:
    - name: Save the deployment file
      ansible.builtin.copy: {content: "{{ heddle_text }}", dest: "{{ site_state }}/heddle.yaml", mode: "0644"}

    - name: Check it, and issue them
      ansible.builtin.command: {argv: ["{{ site_heddle }}", certs, --config, "{{ site_state }}/heddle.yaml"]}
      changed_when: false

- name: Make their directory
  ansible.builtin.file: {path: /etc/heddle/certificates, state: directory, mode: "0755"}

- name: Copy the authority's
  ansible.builtin.copy: {src: "{{ site_state }}/certificates/ca.pem", dest: /etc/heddle/certificates/, mode: "0644"}
  register: certificates_authority
