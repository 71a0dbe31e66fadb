- name: Look for the folder of fragments
  ansible.builtin.stat:
    path: "{{ coppice_folder }}"
  register: coppice_found

- name: Make the folder of fragments
  ansible.builtin.file:
    path: "{{ coppice_folder }}"
    state: directory
    mode: "0755"
  when: not coppice_found.stat.exists

# No pool's name has a dot, so no pool's file has this name.
- name: Write the supervisor's settings and the defaults
  ansible.builtin.template:
    src: fragment.toml.j2
    dest: "{{ coppice_folder }}/00.settings.toml"
    mode: "{{ coppice_file_mode }}"
    validate: "{{ coppice_program | quote }} check %s"
  vars:
    coppice_tables: {supervisor: "{{ coppice_supervisor }}", defaults: "{{ coppice_defaults }}"}
  when: coppice_supervisor | length > 0 or coppice_defaults | length > 0
  notify: Reload Coppice

- name: Write the pools
  ansible.builtin.template:
    src: fragment.toml.j2
    dest: "{{ coppice_folder }}/{{ item }}.toml"
    mode: "{{ coppice_file_mode }}"
    validate: "{{ coppice_program | quote }} check %s"
  vars:
    coppice_tables: "{{ {'pool.' ~ item | to_json: coppice_pools[item]} }}"
  loop: "{{ coppice_pools | list }}"
  notify: Reload Coppice

- name: Remove the absent pools
  ansible.builtin.file:
    path: "{{ coppice_folder }}/{{ item | basename }}.toml"
    state: absent
  loop: "{{ coppice_absent_pools }}"
  notify: Reload Coppice
