coppice_folder: "{{ coppice_policy | dirname }}/conf.d"
# 4 is for no supervisor, which will read the files when something else starts it.
coppice_good_statuses: "{{ [0] if coppice_service | length > 0 else [0, 4] }}"
coppice_package_copy: /var/cache/coppice.deb
# In check mode the package is not installed, and so there is no unit to ask about.
coppice_lacks_unit: >-
  {{ ansible_check_mode and (coppice_from_repository | default({}) is changed
                             or coppice_copied | default({}) is changed) }}
