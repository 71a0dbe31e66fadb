- name: Reload Coppice
  ansible.builtin.command:
    argv: ["{{ coppice_program }}", reload, --json, -c, "{{ coppice_policy }}",
           --timeout, "{{ coppice_reload_timeout }}"]
  register: coppice_reloaded
  changed_when: coppice_reloaded.rc == 0 and (coppice_reloaded.stdout | from_json).changed
  failed_when: coppice_reloaded.rc not in coppice_good_statuses
