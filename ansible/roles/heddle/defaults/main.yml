---
# Give another for machines whose processor is not of the control machine's kind.
heddle_binary: "{{ site_heddle }}"
# Variables for the coordinator and its drivers, such as JAVA_HOME or Swift's login, and groups for its user.
heddle_environment: {}
heddle_groups: []
