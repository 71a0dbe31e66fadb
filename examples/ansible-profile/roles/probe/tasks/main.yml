- name: Derive a fact
  ansible.builtin.set_fact:
    probe_label: "{{ setting000 }}/{{ setting499 }}"

- name: Look at a file
  ansible.builtin.stat:
    path: /etc/os-release
