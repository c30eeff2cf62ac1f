---
- name: Release all that has the lease's name
  when: (chameleon_dir ~ '/lease') is file
  block:
    - name: Delete the address, the servers and the lease
      ansible.builtin.script: release.sh {{ lookup('file', chameleon_dir ~ '/lease') | quote }}

    - name: Forget the name
      ansible.builtin.file: {path: "{{ chameleon_dir }}/lease", state: absent}
