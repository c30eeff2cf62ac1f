<?xml version="1.0" encoding="UTF-8"?>
<!-- Bulk operations written as <operation> elements, and legacy ranges. -->
<workload name="backups" config="hashCheck=true">
  <auth type="swauth" config="username=test:tester;password=example;auth_url=http://swift.invalid/auth/v1.0"/>
  <storage type="swift"/>
  <workflow config="containers=1-2">
    <workstage name="upload">
      <work workers="2"><operation type="prepare" config="objects=1-10;sizes=u(1,3)MB;content=zero"/></work>
    </workstage>
    <workstage name="verify">
      <work workers="6" totalOps="60">
        <operation type="read" ratio="90" division="object" config="objects=r(1,10)"/>
        <operation type="list" ratio="10"/>
      </work>
    </workstage>
    <workstage name="delete">
      <work workers="2"><operation type="cleanup" config="objects=1-10;deleteContainer=false"/></work>
    </workstage>
  </workflow>
</workload>
