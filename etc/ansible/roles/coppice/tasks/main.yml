# YAML would turn 027 into 23, which is another mode and still a valid one.
- name: Refuse modes that YAML has read as numbers
  ansible.builtin.fail:
    msg: '{{ item }}: put umask and listen_mode in quotes, as in "027"'
  vars:
    keys: "{{ coppice_pools.get(item, coppice_defaults) }}"
  when: keys.umask | default('') is number or keys.listen_mode | default('') is number
  loop: "{{ coppice_pools | list + ['coppice_defaults'] }}"

- name: Install Coppice
  ansible.builtin.include_tasks: install.yml
  when: coppice_package | length > 0

- name: Write the policy
  ansible.builtin.import_tasks: policy.yml

- name: Run the supervisor
  ansible.builtin.service:
    name: "{{ coppice_service }}"
    state: started
    enabled: true
  when: coppice_service | length > 0 and not coppice_lacks_unit | bool

# An earlier run may have written the files and then failed before its handler.
- name: Compare the running policy with the files
  ansible.builtin.command:
    argv: ["{{ coppice_program }}", reload, --dry-run, --json, -c, "{{ coppice_policy }}"]
  register: coppice_plan
  changed_when: coppice_plan.rc == 0 and (coppice_plan.stdout | from_json).changed
  failed_when: coppice_plan.rc not in coppice_good_statuses
  when: not ansible_check_mode
  notify: Reload Coppice
