- name: Probe every host
  hosts: all
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Include the role
      ansible.builtin.include_role:
        name: probe
