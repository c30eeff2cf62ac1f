<?xml version="1.0" encoding="UTF-8"?>
<workload name="traffic" description="The object sizes of the MPLEX paper" config="cprefix=heddle-traffic-;sizes=h(1|64|10,64|512|80,512|4096|10)KB">
  <storage type="swift"/>
  <workflow>
    <workstage name="prepare">
      <work type="prepare" workers="4" config="containers=r(1,2);objects=r(1,100);createContainer=true"/>
    </workstage>
    <workstage name="main">
      <work name="users" workers="8" runtime="4">
        <operation type="read" ratio="70" config="containers=u(1,2);objects=u(1,100)"/>
        <operation type="write" ratio="30" config="containers=u(1,2);objects=u(101,200)"/>
      </work>
    </workstage>
  </workflow>
</workload>
