---
- name: Run an experiment, and fetch its results
  hosts: "{{ groups['hadoop_masters'] | default([]) | first | default('coordinator') }}"
  become: true
  gather_facts: false
  vars:
    source: "{{ experiment | default('demo') }}"
    run: "{{ run_name | default(source | basename | splitext | first) }}"
    home: /var/lib/heddle/home
  tasks:
    - name: Copy the experiment's file
      ansible.builtin.copy: {src: "{{ source }}", dest: /etc/heddle/experiment.yaml, mode: "0644"}
      when: source is file

    - name: Run it, and keep what it has finished even if it fails
      block:
        - name: Run or resume it
          ansible.builtin.command:
            argv: "{{ ['heddle-bench', '/etc/heddle/experiment.yaml' if source is file else source, '--out', home ~ '/runs/' ~ run] + options | default([]) }}"
          async: 604800
          poll: 10
          register: results
          changed_when: true

        - name: Show the results
          ansible.builtin.debug: {msg: "{{ results.stdout }}"}
      always:
        - name: List its files
          ansible.builtin.find: {paths: "{{ home }}/runs/{{ run }}", recurse: true}
          register: found

        - name: Fetch them
          ansible.builtin.fetch: {src: "{{ item }}", dest: "{{ inventory_dir }}/{{ item | relpath(home) }}", flat: true}
          loop: "{{ found.files | map(attribute='path') | list }}"
