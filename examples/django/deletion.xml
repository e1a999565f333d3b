<?xml version="1.0" encoding="UTF-8"?>
<flow xmlns="http://www.springframework.org/schema/webflow" xmlns:skep="urn:skep:flow:1">

  <!-- Lists and forms are no part of this flow. login.xml still guards them. -->
  <skep:pass path="/admin/*/*/" method="*"/>
  <skep:pass path="/admin/*/*/**" method="*"/>

  <skep:ltl formula="G (event = confirm -> Y (event != confirm S event in {ask, select}))"/>

  <view-state id="browsing"/>

  <view-state id="one">
    <transition on="confirm" to="deleted">
      <skep:request method="POST" path="/admin/{app}/{model}/{id}/delete/"/>
      <skep:response status="302"/>
    </transition>
  </view-state>

  <view-state id="several">
    <transition on="confirm" to="deleted">
      <skep:request method="POST" path="/admin/{app}/{model}/"
                    params="action=delete_selected&amp;_selected_action={ids...}&amp;post=yes"/>
      <skep:response status="302"/>
    </transition>
  </view-state>

  <end-state id="deleted"/>

  <global-transitions>
    <transition on="ask" to="one">
      <skep:request path="/admin/{app}/{model}/{id}/delete/" bind="app model id"/>
      <skep:response status="200"/>
    </transition>
    <transition on="select" to="several">
      <skep:request method="POST" path="/admin/{app}/{model}/" bind="app model ids"
                    params="action=delete_selected&amp;_selected_action={ids...}&amp;select_across=0"/>
      <skep:response status="200"/>
    </transition>
  </global-transitions>
</flow>
